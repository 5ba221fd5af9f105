"""Streamlit pages and HTTP routes. No statistics and no SQL."""
