PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c requirements.lock
LINT_DIR ?= build/lint

.PHONY: demo test test-slow lint docs lock benchmark

demo: .venv/product
	$(BIN)/covaudit demo

test: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: .venv/dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow --durations=10

# mypy and import-linter need the three folders laid out as they are installed.
# A bare `import audit`, which would break once installed, fails there too.
lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(LINT_DIR)/covaudit && mkdir -p $(LINT_DIR)
	cp -Rp audit $(LINT_DIR)/covaudit && cp -Rp dashboard migrations $(LINT_DIR)/covaudit/
	cd $(LINT_DIR) && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml -p covaudit
	cd $(LINT_DIR) && $(CURDIR)/$(BIN)/lint-imports --no-logo $(CURDIR)/pyproject.toml

docs: .venv/dev
	$(BIN)/python docs/commands.py

# The peers stay out of the product's own environment.
benchmark: $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python build/peers
	$(BIN)/uv pip install --quiet --python build/peers/bin/python --compile-bytecode \
		-c requirements.lock -e '.[postgres]' --group dev --group peers
	build/peers/bin/python -m compileall -q audit dashboard migrations
	build/peers/bin/python benchmarks/speed.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-annotate --custom-compile-command "make lock" pyproject.toml -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c requirements.lock uv

.venv/product: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) -e .
	touch $@

.venv/dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) -e '.[postgres,mysql,auth,trino]' --group dev
	touch $@ .venv/product
