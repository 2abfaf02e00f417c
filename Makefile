PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without uv on the PATH, a private copy is installed, so Python and make are all that is needed.
UV := $(or $(shell command -v uv),.uv/bin/uv)

.PHONY: setup demo test lint messages

setup: $(VENV)/installed

demo: setup
	$(BIN)/taskagent demo $(if $(PORT),--port $(PORT)) $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m django makemigrations --check --dry-run --settings tests.settings

messages: setup
	$(BIN)/python -m tests.catalogue

# Where Python may not cache bytecode, every start would otherwise compile the libraries again.
$(VENV)/installed: pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync --frozen $(if $(PYTHONDONTWRITEBYTECODE),--compile-bytecode) --python $(PYTHON)
	touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
