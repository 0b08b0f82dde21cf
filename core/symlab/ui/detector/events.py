"""Step through events, and see where each is reconstructed."""

import streamlit as st

from symlab.figures import event_figures
from symlab.figures.text import number, plain, with_error
from symlab.study.analysis.events import Events
from symlab.study.results import Results
from symlab.ui import charts


def show_events(results: Results) -> None:
    events, unit = Events(results), results.dataset.unit
    drawing, facts = st.columns([6, 5], gap="large")

    with facts:
        with st.container(horizontal=True):
            group = (
                st.selectbox("Position", events.group_names, None, placeholder="any", width=200)
                if events.group_names
                else None
            )
            rows = events.rows(group)
            place = st.number_input(
                f"Event, of {len(rows):,}", 1, len(rows), width=200, key=f"event-{results.run.id}-{group}"
            )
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
