"""The dashboard's navigation. Start it with `symlab` or `streamlit run app.py`."""

import streamlit as st

from symlab.ui import confinement, deleting, server, session

PAGES = {
    "": [("home", "Home", "home"), ("example", "Example", "play_arrow")],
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
    "Housekeeping": [("trash", "Trash", "delete")],
}
# Addresses that lead to a tab of a page.
SHORTCUTS = {
    "tuning": "search?tab=tuning",
    "runs": "search?tab=runs",
    "reproduce": "detector?tab=paper",
    "events": "detector?tab=events",
}


def main() -> None:
    confinement.begin_page()
    st.set_page_config(page_icon=server.ICON, layout="wide", initial_sidebar_state=210)
    hidden = {"example", "trash"} if session.read_only() else {"example"}
    sections = {
        section: [
            st.Page(
                f"pages/{name}.py",
                title=title,
                icon=f":material/{icon}:",
                default=name == "home",
                visibility="hidden" if name in hidden else "visible",
            )
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    page = st.navigation(sections, expanded=True)
    with session.explained():
        session.begin(page.title)
        deleting.show_gone()
        page.run()


routes = server.routes([name for pages in PAGES.values() for name, _, _ in pages], SHORTCUTS)
app = st.App(main, routes=routes, middleware=server.middleware(), lifespan=server.lifespan)
