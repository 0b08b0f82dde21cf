"""Predict new events with a model."""

import streamlit as st

from symlab.ui import session
from symlab.ui.heading import show_heading
from symlab.ui.predict import predict_views

show_heading("Predict", run_in_address=False)

model = predict_views.choose_model()
if model is None:
    session.lead_to_search("There is no model yet. A search makes one, and so does the workbench.")
    st.stop()

predict_views.say_if_trained_on_simulation(model)
level = predict_views.show_uncertainty(model)
table = predict_views.choose_events(model)
if table is not None:
    predictions = predict_views.predictions_for(model, table, level)
    predict_views.show_counts(predictions)
    predict_views.show_scores(predictions)
    predict_views.show_figures(predictions)
    predict_views.show_rows(predictions)
