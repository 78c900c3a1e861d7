"""Streamlit pages. They import zoo only, and never write."""
