PYTHON ?= python3
BIN := .venv/bin
FOLDERS := admin broker config integrations jobgroups scheduler timetable workers

# The tests start hundreds of processes, and each would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench check-wheel release-fixture test-cluster test-lowest test-newest chaos reference demo test suite venv pins lint links

# Compiling every module up front takes longer than compiling the few that are imported.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile

demo: .venv/installed
	@$(BIN)/jobfabric demo

test: venv
	$(MAKE) lint
	$(MAKE) suite

# Collecting once compiles what each process would otherwise compile for itself. The run reports what fails in it.
# Tests spend much of their time waiting, so four processes pay even on two cores.
suite: venv
	@$(BIN)/pytest --collect-only $(TESTS) > /dev/null || true
	$(BIN)/pytest --numprocesses 4 --dist loadgroup $(TESTS)

# Machines break, and then people meddle. `make chaos CHAOS=--seed=7 PEOPLE=--seed=7` repeats an earlier run.
chaos: venv
	$(BIN)/python -m tests.chaos $(CHAOS)
	$(BIN)/python -m tests.people $(PEOPLE)

# Every test that uses the broker, on three nodes of which one is stopped, and under a hosted broker's policy.
test-cluster: venv
	$(BIN)/pytest --cluster -m rabbitmq $(TESTS)

check-wheel:
	PYTHON=$(PYTHON) tests/release/check-wheel.sh

# The suite on the lowest versions that pyproject.toml allows. It needs uv.
test-lowest:
	uv venv --quiet --clear --python $(PYTHON) build/lowest
	uv pip compile --quiet --python build/lowest --resolution lowest-direct --extra kubernetes --extra mail --extra otel pyproject.toml > build/lowest/pins.txt
	uv pip install --quiet --python build/lowest --constraint build/lowest/pins.txt --editable '.[dev]'
	build/lowest/bin/pytest $(TESTS)

# The suite on the newest versions, as in `make test-newest PYTHON=python3.14`.
test-newest:
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/python $(INSTALL) --editable '.[dev]'
	build/newest/bin/pytest $(TESTS)

# Writes this release's databases into tests/release/databases/, for later releases to open.
release-fixture:
	$(BIN)/python -m tests.release.write_databases

venv: .venv/installed-dev

$(BIN)/python:
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --constraint requirements-dev.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --constraint requirements-dev.txt --editable '.[dev]'
	@touch $@ .venv/installed

# Pins the newest versions that pyproject.toml allows.
pins:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python $(INSTALL) --editable '.[dev]'
	build/pins/bin/python -m pip freeze --exclude-editable > build/pins/requirements.txt
	mv build/pins/requirements.txt requirements-dev.txt
	rm -rf build/pins

# Writes docs/commands.md, docs/parameters.md and docs/settings.md from the code.
reference:
	$(BIN)/python docs/reference.py

links:
	@mkdir -p build/links/jobfabric
	@for folder in $(FOLDERS); do ln -sfn ../../../$$folder build/links/jobfabric/$$folder; done

lint: venv links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/links $(BIN)/lint-imports

# jobfabric is installed as a user would have it. It needs a C compiler and Node.js. `make bench BENCH=--help` lists the options.
bench:
	$(PYTHON) -m venv build/bench
	build/bench/bin/python -m pip install --quiet --requirement benchmarks/requirements.txt .
	npm install --silent --prefix build/bench graphile-worker@0.17.3
	build/bench/bin/python benchmarks/compare.py --json build/bench.json $(BENCH)
