"""A search's answer, and how far it can be trusted."""

from symlab.ui.heading import open_results, show_heading
from symlab.ui.results import tabs
from symlab.ui.widgets import open_tab

results = open_results(show_heading("Results"))
open_tab(tabs.tabs_for(results), "results")(results)
