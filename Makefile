# Every target sets up what it needs. It takes Python 3.11 or later, Rust and a C compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PYO3_PYTHON := $(abspath $(BIN)/python)
# uv installs no bytecode, and the tests start Python many times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: develop demo test test-rust test-python test-models test-install lint bench soak

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --group dev \
		-r pyproject.toml --extra ray --extra tiktoken
	touch $@

develop: $(VENV)/.installed
	VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --quiet --uv

demo: develop
	$(BIN)/python examples/demo.py

# The Python tests exercise the bindings. This includes the crates' doc tests.
CARGO_TEST := cargo test --quiet --workspace --exclude memindex-bindings --exclude memindex-floor

# The two suites run side by side, since some Python tests mostly wait.
test: develop
	$(CARGO_TEST) --no-run
	$(MAKE) --jobs=2 --keep-going --no-print-directory --old-file=develop test-rust test-python

test-rust:
	$(CARGO_TEST)

test-python: develop
	$(BIN)/pytest -n auto

# Tests that need torch get an environment of their own. PyPI's torch brings 5 GB of GPU libraries,
# so conda-forge's CPU build is used where there is micromamba.
MODELS := .venv-models

$(MODELS)/bin/python:
ifneq ($(shell command -v micromamba),)
	micromamba create --quiet --yes --prefix $(abspath $(MODELS)) --channel conda-forge \
		python=3.11 'pytorch=*=cpu_generic*'
else
	$(PYTHON) -m venv $(MODELS)
endif

# It shares the extension that `develop` builds in the source tree.
$(MODELS)/bin/memindex: pyproject.toml | $(BIN)/uv $(MODELS)/bin/python
	$(BIN)/uv pip install --quiet --python $(MODELS)/bin/python --group dev \
		-r pyproject.toml --extra hf --extra tiktoken gguf 'transformers[serving]'
	echo '$(abspath python)' > "$$($(MODELS)/bin/python -c \
		'import site; print(site.getsitepackages()[0])')/memindex.pth"
	printf '#!/bin/sh\nexec "$${0%%/*}/python" -m memindex "$$@"\n' > $@
	chmod +x $@

# llama.cpp, for the tests of endpoints and of the guard. Without micromamba, those tests skip.
# This release shortens a long prompt without saying so, which one test must detect.
LLAMA := $(if $(shell command -v micromamba),.cache/llama/bin/llama-server)

.cache/llama/bin/llama-server:
	micromamba create --quiet --yes --prefix $(abspath .cache/llama) --channel conda-forge \
		python=3.11 llama-cpp-python 'llama.cpp=6191=cpu*'

test-models: develop $(MODELS)/bin/memindex $(LLAMA)
	$(MODELS)/bin/python -m pytest -m models

test-install: $(VENV)/.installed
	$(BIN)/python tests/packaging/install.py $(ARGS)

# PyO3 gives each module an `__all__`, which the stubs need not repeat.
lint: develop
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	echo '.*\.__all__' | $(BIN)/python -m mypy.stubtest memindex._core --allowlist /dev/stdin

bench: develop
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r pyproject.toml --extra hf
	$(BIN)/python -m bench $(ARGS)

soak: develop
	$(BIN)/python -m bench.soak $(ARGS)
	$(BIN)/python -m bench.damage
