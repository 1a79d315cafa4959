# Each target sets up what it needs, in .venv and the user's cache.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -b constraints.txt
FLOORS := $(BIN)/uv pip install --quiet --python .venv-floors --resolution lowest-direct

.PHONY: demo test test-quick lint test-install test-floors constraints faults cluster-test bench

demo: .venv/.embedded
	$(BIN)/skysweep demo

# Many tests wait on video in real time, so two run at once. A file's tests share servers, and stay together.
test: .venv/.dev
	$(BIN)/skysweep doctor --fetch --profile fleet
	@command -v chromium chromium-browser google-chrome >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Needs no torch, Java or browser. tests/quick.py lists what it leaves out.
test-quick: .venv/.test
	$(BIN)/pytest --quick $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy skysweep actors benchmarks

# Installs the last commit from a wheel and from git, with the newest packages that the bounds allow and no
# constraints, and runs `doctor`, `scan` and `demo` from each.
test-install: .venv/.test
	$(BIN)/pytest -m install $(ARGS)

# Runs the tests on the oldest packages and programs that the bounds allow: the quick ones before torch is
# installed, then the rest.
test-floors: export SKYSWEEP_CACHE_DIR := $(CURDIR)/.venv-floors/cache
test-floors: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-floors
	$(FLOORS) --group build
	$(FLOORS) --no-build-isolation-package skysweep --editable '.[fleet]' --group test
	.venv-floors/bin/python -m tests.floors --quick
	$(FLOORS) --no-build-isolation-package skysweep --editable '.[fleet,train]' --group test
	.venv-floors/bin/python -m tests.floors $(ARGS)

# Pins the newest packages that the bounds allow. With ARGS= it changes only the pins that no longer fit them.
constraints: ARGS ?= --upgrade
constraints: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 $(ARGS) \
		pyproject.toml --all-extras --group dev --group build --output-file constraints.txt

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
	$(BIN)/pip install --quiet -c constraints.txt uv

.venv/.embedded: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[fleet]' --group test
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[fleet,train]' --group dev
	@touch $@
