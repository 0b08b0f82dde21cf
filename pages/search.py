"""Set up a search and watch it, learn from its trials, and look after the runs."""

from symlab.ui import session
from symlab.ui.heading import open_results, show_heading
from symlab.ui.search import runs, setup, tuning
from symlab.ui.widgets import open_tab

run = show_heading("Search")

views = {
    "New search": lambda: setup.show_setup(run),
    "Tuning": lambda: tuning.show_tuning(open_results(run)),
    "Runs": lambda: runs.show_runs(run),
}
if session.read_only():
    views = {title: views[title] for title in ("Runs", "Tuning")}
open_tab(views, "search")()
