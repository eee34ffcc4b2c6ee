PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: test demo faults bench contract lint lock

$(READY): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dagcue needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--editable '.[postgres,s3,dev]'
	touch $@

# Tests on the real Airflow come second and alone, so that one Airflow serves them all.
test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m 'not airflow'
	$(BIN)/pytest --quiet -m airflow

demo: $(READY)
	$(BIN)/python -m demo $(ARGS)

faults: $(READY)
	$(BIN)/python -m benchmarks.faults $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks.speed $(ARGS)

# CI runs all of these tests on the first, and the contract suite on the second.
contract: $(READY)
	for version in 3.3.2 2.11.2 3.0.6; do DAGCUE_TEST_AIRFLOW=$$version $(BIN)/pytest --quiet -m airflow || exit; done

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lock:
	$(BIN)/uv pip compile setup.cfg --universal --python-version 3.11 --extra postgres --extra s3 --extra dev \
		--no-header --no-annotate --quiet --output-file constraints.txt
