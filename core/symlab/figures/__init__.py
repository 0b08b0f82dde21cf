"""Figures, tables and reports, without Streamlit."""
