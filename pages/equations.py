"""Read a search's equations, choose among them, and take the model away."""

from symlab.ui import session
from symlab.ui.equations import tabs
from symlab.ui.heading import open_results, show_heading
from symlab.ui.widgets import open_tab

results = open_results(show_heading("Equations"))

views = {"Model": tabs.model, "Front": tabs.front}
if not session.read_only():
    views["Choose or finalise"] = tabs.choose_or_finalise
open_tab(views, "equations")(results)
