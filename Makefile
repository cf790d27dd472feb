PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# The pinned versions have no builds for Python 3.15, which gets the newest that pyproject.toml allows.
PINS = $(shell $(PYTHON) -c 'import sys; print("--constraint constraints.txt" * (sys.version_info < (3, 15)))')

.PHONY: all install test lint picture

all: install
	"$(VENV)/bin/dvc" repro
	"$(VENV)/bin/qapbench" leaderboard

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv "$(VENV)"
	"$(VENV)/bin/python" -m pip install --quiet $(PINS) --editable ".[dev]"
	touch "$@"

test: install
	"$(VENV)/bin/pytest" --numprocesses auto --dist loadfile --no-loadscope-reorder

lint: install
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"
	"$(VENV)/bin/lint-imports"

# Chromium refuses to start as root with its sandbox on.
picture:
	chromium --headless $$([ $$(id -u) = 0 ] && echo --no-sandbox) --hide-scrollbars --window-size=1300,900 \
		--screenshot=docs/leaderboard.png "file://$(CURDIR)/leaderboard/index.html"
