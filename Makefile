PYTHON ?= python3
BIN := .venv/bin
EXTRAS := jets acts sweeps triplclust
# These take an hour to compile, so a platform without their wheels goes without their extra.
WHEELS_ONLY := --only-binary fastjet,pyacts,pyhepmc,pythia8mc,triplclust-py
PINS := --constraint requirements.txt --constraint requirements-extras.txt

# These start several interpreters each, and take minutes. CI runs them too.
PROCESS_TESTS := tests/runs/test_long_runs.py tests/runs/test_processes.py \
	tests/sparse/test_processors.py tests/tpc/test_spyral.py tests/test_installed.py \
	tests/test_old_runtimes.py
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

.PHONY: demo install test test-processes lint docs bench gpu

demo: .venv/core
	$(BIN)/python train.py

install: .venv/extras

test: install
	$(PYTEST) --dist loadfile --no-loadscope-reorder $(addprefix --ignore=,$(PROCESS_TESTS))

test-processes: install
	$(PYTEST) $(PROCESS_TESTS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python scripts/write_wiring.py build/wiring.py
	$(BIN)/mypy src build/wiring.py
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --strict

bench: install
	scripts/build_minkowski.sh
	$(BIN)/python -m benchmarks

gpu: install
	$(BIN)/pytest -m cuda
	$(BIN)/python -m benchmarks.gpu

.venv/core: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@

.venv/extras: .venv/core requirements-extras.txt
	$(BIN)/pip install --quiet $(PINS) --editable ".[dev,docs]"
	for extra in $(EXTRAS); do \
		$(BIN)/pip install --quiet $(PINS) $(WHEELS_ONLY) --editable ".[$$extra]" \
			|| echo "The extra '$$extra' cannot be installed here. Its tests will be skipped."; \
	done
	touch $@
