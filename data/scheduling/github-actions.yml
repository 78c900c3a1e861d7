# For the repository of "acme", a made-up compiler, whose zoowatch.toml has repo = ".".
# Its [watch] names the models, pipelines and targets of both the gate and the nightly round.
# It has a [github] section, so both comment on pull requests. Without one, drop GITHUB_TOKEN here.
# A fork's pull request gets a read-only token, so its report is only in the job's summary.
# It expects zoowatch's own sources in tools/zoowatch.
name: zoowatch
on:
  pull_request:
  merge_group:  # A merge queue waits for its required checks to run on this event.
  schedule:
    - cron: "30 2 * * *"
concurrency: zoowatch-${{ github.ref }}
permissions:
  contents: read
  pull-requests: write
jobs:
  zoo:
    runs-on: ubuntu-latest
    env:
      # Outside the checkout, so that restoring it overwrites none of the repository's files.
      ZOOWATCH_STORE: ~/zoowatch-store/results.duckdb
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false  # Or else the code under test could read the token.
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install ./tools/zoowatch
      - uses: actions/cache/restore@v6
        id: store
        with:
          path: |
            ~/zoowatch-store
            ~/.cache/zoowatch
            ~/.cache/ccache
          # A cache is never overwritten, so each attempt at a run needs a key of its own.
          key: zoowatch-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: zoowatch-

      - name: Gate against the merge base
        if: github.event_name == 'pull_request'
        env:
          BASE: origin/${{ github.base_ref }}
          GITHUB_TOKEN: ${{ github.token }}
        run: zoowatch gate --base "$BASE" --out junit.xml >> "$GITHUB_STEP_SUMMARY"

      - name: Gate in the merge queue
        if: github.event_name == 'merge_group'
        env:
          BASE: ${{ github.event.merge_group.base_sha }}
        run: zoowatch gate --base "$BASE" --github off --out junit.xml >> "$GITHUB_STEP_SUMMARY"

      - name: Nightly round
        if: github.event_name == 'schedule'
        env:
          TEAM_WEBHOOK: ${{ secrets.TEAM_WEBHOOK }}
          GITHUB_TOKEN: ${{ github.token }}
          RESTORED: ${{ steps.store.outputs.cache-matched-key }}
        run: |
          # GitHub evicts caches. Without its store, a round compares with last week's commit.
          if [ -z "$RESTORED" ]; then
            echo "::warning::zoowatch has no store from an earlier round, and may repeat a notice."
          fi
          since=$(git rev-list --first-parent -1 --before="8 days ago" HEAD)
          since=${since:-$(git rev-list --first-parent HEAD | tail -1)}
          zoowatch watch --once --follow acme@git:HEAD --since "acme@git:$since" \
            >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v6
        if: always() && github.event_name == 'schedule'
        with:
          path: |
            ~/zoowatch-store
            ~/.cache/zoowatch
            ~/.cache/ccache
          key: zoowatch-${{ github.run_id }}-${{ github.run_attempt }}
