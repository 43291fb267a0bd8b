# Every target sets up what it needs. It takes Python 3.11 or later, Rust and a C compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
EXTRAS := openai ray
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: develop demo test lint

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group dev \
		-r pyproject.toml $(addprefix --extra ,$(EXTRAS))
	touch $@

develop: $(VENV)/.installed
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet

demo: develop
	$(BIN)/python examples/demo.py

test: develop
	cargo test --workspace --exclude memindex-bindings
	$(BIN)/pytest -n auto

lint: $(VENV)/.installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
