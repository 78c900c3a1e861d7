"""The dashboard's page: the regressions between two builds, and models × builds.

Streamlit renders Markdown almost everywhere. Whatever comes from the store goes through
st.text, st.code, a select box or a dataframe, which keep it literal.
"""

import datetime
import sys
from pathlib import Path

import pandas
import streamlit as st

from dashboard import palette
from zoo.analysis.diff import Diff, Group, diff_results
from zoo.analysis.matrix import matrix
from zoo.builds import Build
from zoo.errors import UserError, listing
from zoo.results import Result
from zoo.searches import Search
from zoo.specs import abbreviate
from zoo.store import queries
from zoo.store.database import Store
from zoo.store.exchange import MANIFEST, read_manifest

MOST_GROUPS = 20
MOST_BUILDS = 20
MOST_BUILDS_IN_WORDS = 6  # With more, cells have room only for a symbol.


def page(store: Store) -> None:
    st.session_state["stamp"] = store.stamp()
    refresh_on_change(store)
    builds = queries.stored_builds(store) if store.exists() else []
    if not builds:
        st.info("There are no results yet. This makes some:")
        st.code("zoowatch run smoke --pipeline default --pipeline composite", language=None)
        return
    if (store.path.parent / MANIFEST).exists():
        day = datetime.date.fromisoformat(read_manifest(store.path.parent)["recorded"])
        st.info(f"Recorded results, exported on {day}. Nothing was run on this machine.")
    searches = queries.stored_searches(store)
    show_culprits(searches)
    shown = builds[-MOST_BUILDS:]
    if len(builds) == 1:
        st.info("Run a second build to see what changed.")
    else:
        old, new = choose_builds(builds, searches)
        before, after = queries.results_of(store, [old]), queries.results_of(store, [new])
        show_diff(diff_results(before, after))
        shown = [build for build in builds if build in shown or build in (old, new)]
    show_matrix(queries.results_of(store, shown), shown)


@st.fragment(run_every=1)
def refresh_on_change(store: Store) -> None:
    if store.stamp() != st.session_state["stamp"]:
        st.rerun()


def show_culprits(searches: list[Search]) -> None:
    findings = [(each, search.fix) for search in searches for each in search.findings]
    if findings:
        st.subheader("Bisected", anchor=False)
    for finding, fix in findings[:MOST_GROUPS]:
        with st.container(border=True, gap="xsmall"):
            st.text(
                " ".join(
                    filter(None, [finding.title(fix), finding.subject and f"({finding.subject})"])
                )
            )
            st.text(f"{finding.failure}: {listing(finding.models, 8)}")


def choose_builds(builds: list[Build], searches: list[Search]) -> tuple[Build, Build]:
    """At first the last two; in a store that holds only searches, a culprit and its parent."""
    by_label = {build.label: build for build in builds}
    pairs = [[f.last_before, f.first_after] for s in searches if not s.fix for f in s.findings]
    only_searched = {step.build for search in searches for step in search.steps} >= by_label.keys()
    usable = [pair for pair in pairs if only_searched and by_label.keys() >= set(pair)]
    defaults = usable[0] if usable else list(by_label)[-2:]
    chosen = []
    for column, name, default in zip(st.columns(2), ["old", "new"], defaults, strict=True):
        if name not in st.session_state:
            linked = st.query_params.get(name, default)
            if linked not in by_label:
                st.warning(f"The link's {name} build is not in this store. Another is shown.")
            st.session_state[name] = linked if linked in by_label else default
        label = column.selectbox(
            f"{name.capitalize()} build",
            list(by_label),
            key=name,
            format_func=lambda each: describe(by_label[each]),
        )
        st.query_params[name] = label
        chosen.append(by_label[label])
    return chosen[0], chosen[1]


def describe(build: Build) -> str:
    return abbreviate(build.label) + (f" (PR {build.pr})" if build.pr else "")


def show_diff(diff: Diff) -> None:
    st.subheader(f"Regressions: {len(diff.regressions)}", anchor=False)
    if not diff.paired:
        st.warning("No verdict: these builds have no job in common.")
    elif diff.untested:
        st.warning(f"Incomplete: {len(diff.untested):,} jobs are untested or still to run.")
    elif not diff.regressions:
        st.success(f"Nothing got worse in {diff.paired:,} jobs.")
    show_groups(diff.regressions)
    for title, groups in [("Fixes", diff.fixes), ("Changed at the same rank", diff.changed)]:
        if groups:
            with st.expander(
                f"{title}: {len(groups)}", expanded=not diff.regressions and title == "Fixes"
            ):
                show_groups(groups)
    if diff.flaky or diff.unpaired:
        st.caption(
            f"Not compared: {len(diff.flaky):,} flaky and {len(diff.unpaired):,} unpaired jobs."
        )


def show_groups(groups: list[Group]) -> None:
    for group in groups[:MOST_GROUPS]:
        with st.container(border=True, gap="xsmall"):
            st.text(group.title)
            st.text(listing(group.models, 12))
            if group.first.message:
                st.code(group.first.message[:600], language=None, wrap_lines=True)
    if len(groups) > MOST_GROUPS:
        st.caption(f"{len(groups) - MOST_GROUPS} more, which `zoowatch diff` lists.")


def show_matrix(results: list[Result], builds: list[Build]) -> None:
    st.subheader("Models × builds", anchor=False)
    wanted = st.text_input("Model name contains").lower()
    rows = [row for row in matrix(results) if wanted in row.model.lower()]
    labels = [build.label for build in builds]
    brief = len(builds) > MOST_BUILDS_IN_WORDS
    if brief:
        seen = {outcome for row in rows for outcome in row.outcomes}
        st.text("     ".join(map(palette.label, sorted(seen))))
    frame = pandas.DataFrame(
        [
            [
                *row[:3],
                *(
                    palette.label(row.cells[b].outcome, brief) if b in row.cells else ""
                    for b in labels
                ),
            ]
            for row in rows
        ],
        columns=["model", "pipeline", "target", *labels],
    )
    # Past pandas's limit for styles, the symbols still tell the outcomes apart.
    fits = frame.size <= pandas.get_option("styler.render.max_elements")
    styled = frame.style.map(palette.style, subset=labels) if fits else frame
    # Many commits fit side by side only under short names.
    headings = {
        b.label: f"#{b.pr}" if b.pr else abbreviate(b.label).rpartition("git:")[2] for b in builds
    }
    st.dataframe(
        styled, hide_index=True, column_config=headings, height=min(35 * len(rows) + 38, 640)
    )
    st.caption(f"{len(rows):,} rows. Those whose outcome changes come first.")


st.set_page_config(page_title="zoowatch", layout="wide")
st.title("zoowatch", anchor=False)
try:
    page(Store(Path(sys.argv[1])))
except UserError as error:
    st.error("The store cannot be read.")
    st.text(str(error))
