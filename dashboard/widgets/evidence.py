"""What the store keeps of a failure for readers with no compiler: its words, IR and bundle."""

import re
from collections.abc import Sequence
from functools import partial

import streamlit as st

from zoowatch.dashboard import markup
from zoowatch.dashboard.markup import Html, join, tag
from zoowatch.dashboard.widgets.controls import controls
from zoowatch.zoo.analysis.ir.divergence import MERE_DIFFERENCE
from zoowatch.zoo.analysis.ir.ir_text import unified
from zoowatch.zoo.records.ir import text_of
from zoowatch.zoo.records.results import PassRun, Result
from zoowatch.zoo.store.bundles import StoredBundle, bundle_content
from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.queries import Detail

_MOST_BUNDLES = 3
LONGEST_IR = 100_000
CUT = (
    "A shared export cut the diagnostic down to this signature. N, NAME, PATH and DTYPE stand for "
    "the parts that the export removed."
)


def show_message(message: str, detail: Detail | None, note: str) -> None:
    if detail and detail.is_shared:
        markup.heading("Signature", f"{note} {CUT}")
    else:
        markup.heading("Diagnostic", note)
    markup.code(message)


def offer_bundles(store: Store, bundles: Sequence[StoredBundle]) -> None:
    for index, bundle in enumerate(bundles[:_MOST_BUNDLES]):
        with st.container(horizontal=True, vertical_alignment="center"):
            what = "This store does not hold the bundle that was made"
            if bundle.kept:
                what = "A small model, repro.py and a report"
                name = re.sub(r"[^\w.-]", "_", bundle.regression or bundle.model)[:80]
                st.download_button(
                    "Download the bundle",
                    partial(bundle_content, store, bundle.id),
                    f"{name}-bundle.zip",
                    "application/zip",
                    key=f"bundle {index}",
                    on_click="ignore",
                )
            markup.show(markup.dim(f"{what}, from {bundle.model}."))


def where_they_part(
    ours: Sequence[PassRun], theirs: Sequence[PassRun], difference: tuple[PassRun, PassRun] | None
) -> Html:
    """Say after which pass the IR of two jobs first differs, given their `first_difference`."""
    if not (any(run.fingerprint for run in ours) and any(run.fingerprint for run in theirs)):
        return join(
            "One of the two jobs has no fingerprints of its IR, so zoowatch cannot compare the IR."
        )
    if difference is None:
        return join("The IR is the same after every pass that both ran.")
    run, other = difference
    name = tag("b", run.name)
    if run.parent is not None and ours[run.parent].name:
        name = join(name, f" (inside {ours[run.parent].name})")
    if run.wall_ms is None or other.wall_ms is None:
        return join("The builds diverge in ", name, ", which finishes on only one of them.")
    return join("The IR first differs after ", name, ". ", MERE_DIFFERENCE)


def show_ir(detail: Detail, result: Result, culprit: str | None, note: object = "") -> None:
    """Offer the snapshots of IR in `detail`, and what each pass changed, and show the chosen one.

    The pass `culprit` comes first. Passes that fail their check on every model come last.
    """
    views = {}
    names = {}
    for snapshot in detail.ir:
        views[f"{snapshot['side']}-{snapshot['seq']}"] = snapshot
        names[str(snapshot["seq"])] = snapshot["name"]
    changes = {}
    for seq, name in names.items():
        if f"before-{seq}" in views and f"after-{seq}" in views:
            changes[f"diff-{seq}"] = f"What {name} changed"
    titles = dict(changes)
    for key, snapshot in views.items():
        titles[key] = f"{snapshot['side'].capitalize()} {snapshot['name']}"
    usual = {fault["pass_name"] for fault in result.faults if fault["usual"]}

    def rank(key: str) -> tuple[bool, bool]:
        name = names[key.partition("-")[2]]
        return name != culprit, name in usual

    options = {key: titles[key] for key in sorted(titles, key=rank)}
    with controls(markup.headed("The IR", note)) as row:
        chosen = row.choice("IR", "ir", options, next(iter(options)))
    if chosen in changes:
        seq = chosen.removeprefix("diff-")
        before = text_of(views[f"before-{seq}"])
        after = text_of(views[f"after-{seq}"])
        text = unified(before, after, ("before", "after"))
        if not text:
            text = "The printed IR is the same before and after the pass."
    else:
        text = text_of(views[chosen])
    st.code(
        text if len(text) <= LONGEST_IR else f"{text[:LONGEST_IR]}\n[cut]",
        language="diff" if chosen in changes else None,
        height=360 if text.count("\n") > 16 else "content",
    )
