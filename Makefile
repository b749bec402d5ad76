PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint tools bench

demo: .venv/has-product
	$(BIN)/otel-agent demo

test: .venv/has-dev
	$(BIN)/pytest -n 2

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Jaeger and the other outside programs without which some tests skip.
tools: .venv/has-dev
	for installer in .ci/tools/*; do PATH="$(CURDIR)/$(BIN):$$PATH" bash "$$installer" || exit 1; done

# BENCH=--write also puts the figures into the docs.
bench: .venv/has-dev
	$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/has-product: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --editable .
	touch $@

.venv/has-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --editable '.[dev]'
	touch $@
