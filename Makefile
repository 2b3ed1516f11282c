# Each target sets up .venv first. ARGS goes to the command: make test ARGS="-k lasso"
PYTHON ?= python3
BIN := .venv/bin
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
	--no-annotate --custom-compile-command "make pins"

.PHONY: run test lint bench soak pins

run: .venv/run.installed
	$(BIN)/gradserve serve $(ARGS)

# Three processes, since tests often wait for their servers.
test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.installed
	$(BIN)/python -m bench $(ARGS)

soak: .venv/dev.installed
	$(BIN)/python -m tests.soak $(ARGS)

# Needs uv. Pins stay where they are unless ARGS is --upgrade.
pins:
	$(COMPILE) --group dev --output-file requirements/dev.txt $(ARGS)
	$(COMPILE) --constraints requirements/dev.txt --output-file requirements/run.txt

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement $< --editable .
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("gradserve needs Python 3.11 or newer, as in: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
