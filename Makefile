PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
EXTRAS := postgres mysql duckdb clickhouse trino snowflake bigquery delta iceberg sftp sqs kafka s3 dev

.PHONY: test demo faults bench forecasts contract lint lock

$(READY): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dagcue needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
		--requirements setup.cfg $(EXTRAS:%=--extra %) --editable .
	touch $@

# Tests on the real Airflow come second and alone, so that one Airflow serves them all.
test: $(READY)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m 'not (airflow or heavy or second_database)'
	$(BIN)/pytest --quiet -m 'airflow and not (heavy or second_database)'

demo: $(READY)
	$(BIN)/python -m demo $(ARGS)

faults: $(READY)
	$(BIN)/python -m benchmarks.faults $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks.speed $(ARGS)

forecasts: $(READY)
	$(BIN)/python -m benchmarks.forecasts $(ARGS)

# CI runs the Airflow tests on the first version, and only their contract suite on the second.
contract: $(READY)
	$(BIN)/pytest --quiet -m 'heavy and not airflow'
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 -m 'second_database and not airflow'
	for version in 3.3.2 2.11.2 3.0.6; do DAGCUE_TEST_AIRFLOW=$$version $(BIN)/pytest --quiet -m airflow || exit; done

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lock:
	$(BIN)/uv pip compile setup.cfg --universal --python-version 3.11 $(EXTRAS:%=--extra %) \
		--no-header --no-annotate --quiet --output-file constraints.txt
