PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
PYTEST := $(BIN)/pytest
# Real runs are patient with a slow index. The fault tests clear these.
export UV_HTTP_TIMEOUT ?= 180
export UV_HTTP_RETRIES ?= 4
# Compiled bytecode makes the many short runs of envgen several times faster.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test lint test-install test-routes test-frontends test-doctor test-windows \
	test-packaging verify-matrix verify-companions bench names docs snapshots pins

example: $(READY) ## write the Quadro T1000 bundle to gpu-env/
	$(BIN)/envgen make --gpu "Quadro T1000" $(ARGS)

# More workers than cores, since real solves and installs often wait for their indexes.
test: $(READY) ## everything that is quick, the default real solves included
	$(PYTEST) -n 4 -m "not slow and not install and not exhaustive" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry envgen

test-install: $(READY) ## real environments, the other real solves, and a kill at every step
	$(PYTEST) -n 3 --dist loadfile --no-loadscope-reorder \
		-m "(install or exhaustive) and not slow" $(ARGS)

test-routes: $(READY) ## every way to install a bundle, exports, old stacks and a full disk at every step
	$(PYTEST) -m slow --ignore=tests/frontends --ignore=tests/doctor --ignore=tests/windows \
		--ignore=tests/real/test_packaging.py $(ARGS)

test-frontends: $(READY) ## real R, Jupyter, Spyder and .NET
	$(PYTEST) -m "slow or install" tests/frontends $(ARGS)

test-doctor: $(READY) ## doctor on really broken environments
	$(PYTEST) -m slow tests/doctor $(ARGS)

test-windows: $(READY) ## the Windows bundle and envgen itself, under Wine
	$(PYTEST) -m slow tests/windows $(ARGS)

test-packaging: $(READY) ## installing envgen with pip, pipx and uv
	$(PYTEST) -m slow tests/real/test_packaging.py $(ARGS)

verify-matrix: $(READY) ## run and compile each stack that has no record yet
	$(BIN)/python -m scripts.verify_matrix $(ARGS); status=$$?; \
		$(BIN)/python -m scripts.write_table && exit $$status

verify-companions: $(READY) ## really use each package of matrices/companions.toml
	$(BIN)/python -m scripts.verify_companions $(ARGS)

bench: $(READY)
	$(BIN)/python -m scripts.bench $(ARGS)

names: $(READY) ## rewrite matrices/names from the libraries' wheels
	$(BIN)/python -m scripts.derive_names $(ARGS)

docs: $(READY) ## rewrite docs/compatibility.md from the matrices
	$(BIN)/python -m scripts.write_table

snapshots: $(READY) ## rewrite tests/snapshots, after a change that users are meant to see
	REWRITE_SNAPSHOTS=1 $(PYTEST) tests/test_snapshots.py

pins: $(READY) ## rewrite requirements-dev.txt; ARGS=--upgrade moves the pins
	$(BIN)/uv pip compile --quiet --system-certs --universal --no-annotate --python-version 3.11 \
		--custom-compile-command "make pins" --group dev pyproject.toml -o requirements-dev.txt $(ARGS)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "envgen needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile -r requirements-dev.txt -e .
	touch $@
