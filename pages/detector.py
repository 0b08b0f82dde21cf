"""SuperCDMS: the paper's three cases beside ours, and single events on the detector."""

from symlab.ui.detector import events, paper
from symlab.ui.heading import open_results, show_heading
from symlab.ui.widgets import open_tab

run = show_heading("Paper and events")
views = {"Paper's cases": paper.show_cases, "Events": lambda: events.show_events(open_results(run))}
open_tab(views, "detector")()
