PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Compiling all packages would take a minute, so each module's first import must keep its bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run lint test test-all bench soak install dashboard

# README.md shows these two commands, and tests/test_guides.py runs them.
run: $(INSTALLED)
	@echo "== 1 of 2: compile four models on two releases of TVM, and compare them"
	$(BIN)/zoowatch run decoders --build tvm@0.26.0 --build tvm@0.27.0.post1 --no-confirm
	@echo; echo "== 2 of 2: shrink a model that broke, and write a bug report"
	$(BIN)/zoowatch reduce both_masks --good tvm@0.26.0 --bad tvm@0.27.0.post1 --out data/bug
	@echo; echo "== Done. Read data/bug/report.md, or open the results with: make dashboard"

# mypy and import-linter do not follow the import hook of an editable install.
lint: $(INSTALLED)
	rm -rf .venv/sources
	$(BIN)/python -m zoowatch.runners.cluster.source_links .venv/sources
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/sources $(BIN)/lint-imports

QUICK := logic or real_path
PYTEST := $(BIN)/pytest --dist loadfile --no-loadscope-reorder

test: lint
	$(BIN)/python -m compileall -q zoo runners dashboard
	$(PYTEST) --numprocesses 2 -m "$(QUICK)"

# The rest. Three workers on two cores, as these tests often wait for Ray, the index and the disk.
test-all: $(INSTALLED)
	$(BIN)/python -m compileall -q zoo runners dashboard
	$(PYTEST) --numprocesses 3 -m "not ($(QUICK))"

# About 80 minutes on two cores. For one of them: make bench BENCHMARKS=sweep_time
BENCHMARKS ?= sweep_time small_jobs checking_cost watching_cost \
	scale intake bisect_builds dashboard_pages \
	latency_alarms two_installs reduce_time planted_miscompiles

bench: $(INSTALLED)
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m tests.benchmarks.$$name; done

soak: $(INSTALLED)
	$(BIN)/python -m tests.support.nights.play 1000
	$(BIN)/python -m tests.support.soak 100

dashboard: $(INSTALLED)
	$(BIN)/zoowatch dashboard

install: $(INSTALLED)

# uv installs in a fraction of pip's time, but ignores pip's mirror settings: index.py hands them on.
$(INSTALLED): pyproject.toml tests/constraints.txt
	@echo "== Installing zoowatch into .venv"
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14) and \
		"zoowatch needs Python 3.11 to 3.14. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'uv>=0.13.15'
	$(BIN)/python -P runners/builds/packages/index.py $(BIN)/uv pip install --quiet \
		--python $(BIN)/python --constraints tests/constraints.txt --editable '.[test]'
	touch $@
