PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable
# pip compiles nothing, so Python must keep what it compiles, or every process compiles torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint docs figures benchmarks

install: .venv/.dev

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Each target installs only what it needs: the package, or the package and one of its extras.
.venv/.package: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) .
	touch $@

.venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) ".[$*]"
	touch $@

demo: .venv/.package
	$(BIN)/rhm validate --out results/demo

test: .venv/.test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

figures: .venv/.figures
	$(BIN)/python -m paper_figures

benchmarks: .venv/.test
	$(BIN)/python -m benchmarks
