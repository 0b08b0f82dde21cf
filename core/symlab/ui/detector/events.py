"""Step through events, and see where each is reconstructed."""

import streamlit as st

from symlab.figures import event_figures
from symlab.figures.text import number, plain, with_error
from symlab.study.analysis.events import Events
from symlab.study.results import Results
from symlab.ui import address, charts
from symlab.ui.fields import choose


def _step_through(count: int, key: str) -> int:
    """Draw the number of the event, counted from 1. No action reads it, so Streamlit's own field serves."""
    asked = st.query_params.get("event", "")[:12] if address.leads("event") else ""
    first = min(max(int(asked), 1), count) if asked.isdecimal() else 1
    place = st.number_input(f"Event, of {count:,}", 1, count, first, width=200, key=key)
    address.write("event", str(place) if place > 1 else None)
    return place


def show_events(results: Results) -> None:
    events, unit = Events(results), results.dataset.unit
    drawing, facts = st.columns([6, 5], gap="large")

    with facts:
        with st.container(horizontal=True):
            names = {"": "any"} | {name: name for name in events.group_names}
            group = choose("position", "Position", names, width=200) if events.group_names else ""
            rows = events.rows(group or None)
            place = _step_through(len(rows), f"event-{results.run.id}-{group}")
        event = events.event(rows[place - 1])
        reconstructed, true = st.columns(2)
        reconstructed.metric(
            "Reconstructed", plain(f"{with_error(event.predicted, event.half_width)} {unit}")
        )
        true.metric("True", plain(number(event.true, unit)))
        st.caption(plain(events.describe(event)))
        charts.show(event_figures.among_its_peers(results, events, event))

    with drawing:
        charts.show(event_figures.on_detector(results, events, event))
