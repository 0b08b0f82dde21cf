"""The dashboard's navigation. Start it with `symlab` or `streamlit run app.py`."""

import streamlit as st

from symlab.ui import server, session

PAGES = {
    "": [("home", "Home", "home")],
    "Find an equation": [
        ("data", "Data", "table"),
        ("search", "Search", "search"),
        ("results", "Results", "monitoring"),
        ("equations", "Equations", "functions"),
    ],
    "Go further": [
        ("workbench", "Workbench", "construction"),
        ("predict", "Predict", "upload_file"),
        ("skeletons", "Skeletons", "function"),
    ],
    "SuperCDMS": [("detector", "Paper and events", "target")],
}
# Addresses that lead to a tab of a page.
SHORTCUTS = {
    "tuning": "search?tab=tuning",
    "runs": "search?tab=runs",
    "reproduce": "detector?tab=paper",
    "events": "detector?tab=events",
}


def main() -> None:
    st.set_page_config(page_icon=server.ICON, layout="wide", initial_sidebar_state=210)
    sections = {
        section: [
            st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:", default=name == "home")
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    page = st.navigation(sections, expanded=True)
    with session.explained():
        session.begin()
        page.run()


routes = server.routes([name for pages in PAGES.values() for name, _, _ in pages], SHORTCUTS)
app = st.App(main, routes=routes, middleware=server.middleware(), lifespan=server.lifespan)
