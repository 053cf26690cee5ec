# Every target sets up .venv first if it has to. PYTHON is the interpreter that .venv is made from.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench

demo: $(INSTALLED)
	@$(BIN)/topicmt demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# BENCH takes the flags of benchmarks/speed.py, such as BENCH="--only fast".
ifdef TOPICMT_DATA
bench: $(INSTALLED)
	PYTHON="$(PYTHON)" sh benchmarks/install_peer.sh
	[ ! -e /dev/nvidiactl ] || $(BIN)/pip install --quiet --editable ".[cuda]"
	$(BIN)/python benchmarks/speed.py --data="$(TOPICMT_DATA)" $(BENCH)
else
bench:
	$(error Set TOPICMT_DATA to a folder whose tanaka/ is github.com/odashi/small_parallel_enja and whose kyoto/ holds NICT's Kyoto corpus)
endif

$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the packages in .venv, which takes a few minutes the first time." >&2
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "This needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv
