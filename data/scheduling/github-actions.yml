# For the repository of "acme", a made-up compiler, whose zoowatch.toml has repo = ".".
# It expects zoowatch's own sources in tools/zoowatch.
name: zoowatch
on:
  pull_request:
  schedule:
    - cron: "30 2 * * *"
concurrency: zoowatch-${{ github.ref }}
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
        with:
          path: |
            data
            ~/.cache/zoowatch
          key: zoowatch-${{ github.run_id }}
          restore-keys: zoowatch-

      - name: Gate against the merge base
        if: github.event_name == 'pull_request'
        env:
          BASE: acme@git:origin/${{ github.base_ref }}...HEAD
        run: |
          zoowatch run --build "$BASE" --build acme@git:HEAD || true
          zoowatch report "$BASE" acme@git:HEAD >> "$GITHUB_STEP_SUMMARY"
          zoowatch diff "$BASE" acme@git:HEAD

      - name: Nightly round
        if: github.event_name == 'schedule'
        env:
          TEAM_WEBHOOK: ${{ secrets.TEAM_WEBHOOK }}
        run: zoowatch watch --once --follow acme@git:HEAD >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: always() && github.event_name == 'schedule'
        with:
          path: |
            data
            ~/.cache/zoowatch
          key: zoowatch-${{ github.run_id }}
