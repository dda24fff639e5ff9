PYTHON ?= python3
TIME ?= 60s
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
RUNTIMES := tract,tvm,openvino,nxrt,opencv,tinygrad,onnxscript,onnxslim,onnxsim

# Tests start many processes, each of which would otherwise compile opdiff again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz nightly test test-nightly test-floors lint runtimes docs

# Findings go to reports/, which git ignores. Status 1 says that there are some, which is no failure of the set-up.
fuzz: .venv/installed
	$(BIN)/opdiff fuzz --time $(TIME) --save-in reports/new-cases $(ARGS) || test $$? -eq 1

nightly: TIME = 5h
nightly: .venv/installed
	$(BIN)/opdiff fuzz --time $(TIME) --cases cases --out reports/nightly $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# The slow tests, and every saved script and case, also those of the optional runtimes.
test-nightly: .venv/installed-dev runtimes
	$(BIN)/pytest -n auto -m nightly $(ARGS)

# The lowest releases that pyproject.toml allows come first on the path.
test-floors: .venv/installed-floors
	PYTHONPATH=$(CURDIR)/.venv/floors $(BIN)/python -m pytest -n 2 -m floors $(ARGS)

# mypy finds the four top-level folders as the package "opdiff" through a link.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/opdiff
	MYPYPATH=.venv/typing $(BIN)/mypy -p opdiff.engine -p opdiff.generators -p opdiff.oracles -p opdiff.harness

# Every other built-in target. Their tests skip without them.
runtimes: .venv/installed
	$(PIP) --editable '.[$(RUNTIMES)]'
	if command -v npm >/dev/null; then npm install --silent --no-audit --no-fund --ignore-scripts --prefix .venv onnxruntime-web@1.31.1; fi

docs: .venv/installed
	$(BIN)/python docs/generate.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[triton]'
	touch $@

.venv/installed-floors: .venv/installed-dev
	rm -rf .venv/floors
	$(BIN)/python -m pip install --quiet --no-warn-conflicts --target .venv/floors $$($(BIN)/python .ci/floors.py)
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev,dask]'
	touch $@
