"""The tables, charts and controls that pages are made of."""
