"""What the store keeps of a failure for readers with no compiler: its IR, and its bundle."""

import re
from collections.abc import Container, Sequence
from functools import partial

import streamlit as st

from dashboard import address, markup
from zoo.analysis.ir_text import unified
from zoo.ir import Snapshot, text_of
from zoo.store import queries
from zoo.store.database import Store
from zoo.store.rows import Row

LONGEST_IR = 100_000


def offer_bundles(store: Store, bundles: Sequence[Row]) -> None:
    for index, row in enumerate(bundles[:3]):
        with st.container(horizontal=True, vertical_alignment="center"):
            if row["kept"]:
                name = re.sub(r"[^\w.-]", "_", row["model"])[:80] + "-bundle.zip"
                content = partial(queries.bundle_content, store, row["job"])
                st.download_button(
                    "Download the bundle",
                    content,
                    name,
                    "application/zip",
                    key=f"bundle {index}",
                    on_click="ignore",
                )
            what = (
                "A small model, repro.py and a report"
                if row["kept"]
                else "This store does not hold the bundle that was made"
            )
            markup.show(markup.dim(f"{what}, from {row['model']}."))


def show_ir(snapshots: Sequence[Snapshot], innocent: Container[str | None]) -> None:
    """The `innocent` passes fail their check on every model, and so come last."""
    views = {
        f"{each['side']}-{each['seq']}": (f"{each['side'].capitalize()} {each['name']}", each)
        for each in snapshots
    }
    titles = {key: title for key, (title, _) in views.items()}
    changes = {
        f"diff-{e['seq']}": f"What {e['name']} changed"
        for e in snapshots
        if {f"before-{e['seq']}", f"after-{e['seq']}"} <= views.keys()
    }
    names = {str(each["seq"]): each["name"] for each in snapshots}
    titles = changes | titles
    order = sorted(titles, key=lambda key: names[key.partition("-")[2]] in innocent)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        markup.heading("The IR")
        chosen = address.choice("IR", "ir", order, order[0], titles.__getitem__, 420) or ""
    if chosen in changes:
        before, after = (
            text_of(views[chosen.replace("diff", side)][1]) for side in ("before", "after")
        )
        text = unified(before, after, ("before", "after")) or "It prints alike before and after."
    else:
        text = text_of(views[chosen][1])
    st.code(
        text[:LONGEST_IR],
        language="diff" if chosen in changes else None,
        height=420 if text.count("\n") > 20 else "content",
    )
