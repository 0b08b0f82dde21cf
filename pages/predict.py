"""Predict new events with a model."""

import streamlit as st

from symlab.ui.heading import show_heading
from symlab.ui.predict import predict_views
from symlab.ui.predict.matching import match_columns

run = show_heading("Predict")

models = predict_views.choose_models(run if run and run.kind == "search" else None)
if not models:
    st.stop()

model = models[0]
predict_views.say_if_trained_on_simulation(model)
level = predict_views.show_uncertainty(model)
unknown = predict_views.choose_unknown(models)
table = predict_views.choose_events(models, unknown)
matches = match_columns(models, table, unknown) if table is not None else None
if table is not None and matches is not None:
    predictions = predict_views.predictions_for(models, table, matches, level, unknown)
    predict_views.show_counts(predictions)
    predict_views.show_scores(predictions)
    predict_views.show_figures(predictions)
    predict_views.show_rows(predictions)
