"""What Streamlit runs for every request: the page that the address names."""

import sys
from pathlib import Path

import streamlit as st

from zoowatch.dashboard import frame
from zoowatch.dashboard.visit import Source

HERE = Path(__file__).parent

pages = [
    st.Page(lambda: None, title=name.capitalize(), url_path=name, default=name == "overview")
    for name in frame.VIEWS
]
# Streamlit's own navigation would drop the filters.
current = st.navigation(pages, position="hidden").url_path or "overview"
st.set_page_config(page_title=f"{current.capitalize()} · zoowatch", layout="wide")
st.html(HERE / "style.css")
# Streamlit's sanitizer drops a script that has a less-than sign.
code = "".join((HERE / name).read_text() for name in ("patching.js", "navigation.js"))
script = f"<script>if (!window.zoowatch) {{ window.zoowatch = true;\n{code}}}</script>"
st.html(script, unsafe_allow_javascript=True)
frame.draw(current, Source.of(*sys.argv[1:]))
