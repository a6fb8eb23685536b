PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
TORCH := $(shell grep '^torch==' requirements.txt)

.PHONY: run test

run: .venv/installed
	$(BIN)/ade app

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest

# On Linux, PyPI's torch brings gigabytes of CUDA, so without an NVIDIA card PyTorch's own CPU build
# is tried first.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(BIN)/pip install --no-deps --retries 1 --timeout 15 \
			--index-url https://download.pytorch.org/whl/cpu $(TORCH) \
		|| echo "No CPU build of torch was found, so the larger one from PyPI is used."; \
	fi
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -e '.[dev]'
	command -v chromium || command -v google-chrome || $(BIN)/playwright install chromium \
		|| { apt-get update -qq && apt-get install -y -qq chromium; } \
		|| { echo "The tests need a browser: install Chromium and run make again."; exit 1; }
	touch $@
