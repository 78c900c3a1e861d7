# For the repository of "acme", a made-up compiler, whose zoowatch.toml has repo = ".".
# Its [watch] names the models, pipelines and targets of both the gate and the nightly round.
# It has a [github] section, so both comment on pull requests. Without one, drop GITHUB_TOKEN here.
# It expects zoowatch's own sources in tools/zoowatch.
name: zoowatch
on:
  pull_request:
  schedule:
    - cron: "30 2 * * *"
concurrency: zoowatch-${{ github.ref }}
permissions:
  contents: read
  pull-requests: write
jobs:
  zoo:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ./tools/zoowatch
      - uses: actions/cache/restore@v4
        id: store
        with:
          path: |
            data
            ~/.cache/zoowatch
            ~/.cache/ccache
          key: zoowatch-${{ github.run_id }}
          restore-keys: zoowatch-

      - name: Gate against the merge base
        if: github.event_name == 'pull_request'
        env:
          BASE: origin/${{ github.base_ref }}
          GITHUB_TOKEN: ${{ github.token }}
        run: zoowatch gate --base "$BASE" --out junit.xml >> "$GITHUB_STEP_SUMMARY"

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
      - uses: actions/cache/save@v4
        if: always() && github.event_name == 'schedule'
        with:
          path: |
            data
            ~/.cache/zoowatch
            ~/.cache/ccache
          key: zoowatch-${{ github.run_id }}
