PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0
OLDEST := .venv/oldest

.PHONY: demo test test-long test-oldest verify lint

demo: .venv/installed
	$(BIN)/rlgrade demo

test: .venv/tools
	$(BIN)/pytest -q -n auto

test-long: .venv/tools
	$(BIN)/pytest -q -n auto -m long

# The tests on the oldest release of each dependency that pyproject.toml allows and that has a wheel.
# Hosted notebooks keep old releases of the last two, which a student's kit must work with.
test-oldest: .venv/installed
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --python $(OLDEST) --only-binary :all: --resolution lowest-direct \
	  -e ".[cluster]" "ipython>=7.34" "jupyter_client>=6.1.12"
	$(BIN)/uv pip install -q --python $(OLDEST) pip playwright pytest-xdist
	$(OLDEST)/bin/pytest -q $(or $(TESTS),-n auto)

verify: .venv/tools
	for file in assignments/*/assignment.toml; do \
	  $(BIN)/rlgrade verify $$(dirname $$file) $(OPTIONS) || exit; \
	done

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/tools: .venv/installed
	$(BIN)/pip install -q -e ".[dev,cluster]" $(TORCH)
	touch $@
