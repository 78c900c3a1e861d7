"""What Streamlit runs for every request: the navigation, and the page that the address names."""

import sys
from pathlib import Path

import streamlit as st

from dashboard import address, frame, markup

UNLISTED = ("regression", "job")

pages = {
    name: st.Page(lambda: None, title=name.capitalize(), url_path=name, default=not index)
    for index, name in enumerate(frame.VIEWS)
}
current = st.navigation(list(pages.values()), position="hidden").url_path or "overview"
st.set_page_config(page_title=f"{current.capitalize()} · zoowatch", layout="wide")
st.session_state["page"] = current
st.html(Path(__file__).with_name("style.css"))
# Streamlit's own navigation would drop the filters.
with st.container(horizontal=True, vertical_alignment="center"):
    st.html(markup.tag("b", "zoowatch", class_="brand"), width="content")
    for name, page in pages.items():
        if name not in UNLISTED:
            st.page_link(page, query_params=address.filters())
frame.draw(current, Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2] else None)
