PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/rlgrade demo

test: .venv/tools
	$(BIN)/pytest -q -n auto

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: .venv/installed
	$(BIN)/pip install -q -e ".[dev,cluster]"
	touch $@
