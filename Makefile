# Each target sets up what it needs, in .venv and the user's cache.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: demo test lint test-install faults cluster-test bench

demo: .venv/.embedded
	$(BIN)/skysweep demo

test: .venv/.dev
	$(BIN)/skysweep doctor --fetch --profile fleet
	@command -v chromium chromium-browser google-chrome >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy skysweep actors benchmarks

# Installs from a wheel and from git, outside the checkout, and runs `scan` and `demo` from each.
test-install: .venv/.dev
	$(BIN)/pytest -m install

# Kills and cuts off real processes during a replay, and prints how soon work resumed.
faults: .venv/.dev
	$(BIN)/skysweep doctor --fetch --profile fleet
	$(BIN)/pytest tests/faults -m "faults or not faults" $(ARGS)

# Runs `ray up` on a head and two workers in network namespaces. Needs root, sshd, rsync and iproute2.
cluster-test: .venv/.dev
	$(BIN)/skysweep doctor --fetch --profile fleet
	$(BIN)/pytest -m cluster $(ARGS)

# Times `scan` beside YOLO11n, then start-up, memory and the Python API.
bench: .venv/.dev .venv-peers/.installed
	$(BIN)/python -m benchmarks.scan_speed $(ARGS)
	$(BIN)/python -m benchmarks.footprint
	$(BIN)/python -m benchmarks.startup

.venv-peers/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-peers
	$(BIN)/uv pip install --quiet --python .venv-peers ultralytics sahi onnx
	@touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.embedded: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[fleet,train]' --group dev
	@touch $@
