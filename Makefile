PYTHON ?= python3
BIN := .venv/bin
FOLDERS := admin broker config jobgroups scheduler timetable workers

.PHONY: lint links

links:
	@mkdir -p build/links/jobfabric
	@for folder in $(FOLDERS); do ln -sfn ../../../$$folder build/links/jobfabric/$$folder; done

lint: links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=build/links $(BIN)/lint-imports
