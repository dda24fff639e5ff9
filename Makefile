PYTHON ?= python3
TIME ?= 60s
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
RUNTIMES := tract,tvm,openvino,nxrt,onnxscript,onnxslim,onnxsim

# Tests start many processes, each of which would otherwise compile opdiff again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: fuzz nightly test lint runtimes docs

fuzz: .venv/installed
	$(BIN)/opdiff fuzz --time $(TIME) $(ARGS)

nightly: TIME = 5h
nightly: .venv/installed
	$(BIN)/opdiff fuzz --time $(TIME) --cases cases --out reports/nightly $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# mypy finds the four top-level folders as the package "opdiff" through a link.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typing && ln -sfn ../.. .venv/typing/opdiff
	MYPYPATH=.venv/typing $(BIN)/mypy -p opdiff.engine -p opdiff.generators -p opdiff.oracles -p opdiff.harness

# Every other built-in target. Their tests skip without them.
runtimes: .venv/installed
	$(PIP) --editable '.[$(RUNTIMES)]'

docs: .venv/installed
	$(BIN)/python docs/generate.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[triton]'
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[dev,dask]'
	touch $@
