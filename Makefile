# Needs only Python 3.14, make and a C++ compiler. Tools go in .tools/ and packages in .venv/.

PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv/.peers
NODE_MODULES := examples/typescript/node_modules
SYNC := $(UV) sync --all-extras --no-extra sentence-transformers --inexact

# Whatever starts Ray gets loopback as its only network. CI empties this, to insist on it.
ISOLATION ?= --if-permitted
OFFLINE := $(BIN)/python scripts/loopback_only.py $(ISOLATION)

.PHONY: demo test bench faults lint format install model

demo: model
	$(OFFLINE) $(BIN)/python examples/demo.py

# Tests spend much of their time waiting, so there are more workers than two cores. WORKERS=0 suits a debugger.
WORKERS ?= 3
# Once, beforehand, or each worker would compile them inside a test's time limit.
COMPILE_KERNELS := import longhold.adapters.partition.search; \
	from longhold.adapters.partition.kernels.schedule import SCHEDULE; SCHEDULE.load_all()
test: model
	$(BIN)/python tests/support/servers.py
	if command -v npm; then $(MAKE) $(NODE_MODULES); fi
	$(BIN)/python -c "$(COMPILE_KERNELS)"
	$(OFFLINE) $(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder $(ARGS)

# The benchmarks run one at a time: make bench ARGS="speed.py --rows 100000". The `.py` is optional.
bench: model $(PEERS)
	$(if $(ARGS),,$(error Name a benchmark and its options, as in: make bench ARGS="speed --rows 100000"))
	$(OFFLINE) $(BIN)/python benchmarks/$(basename $(firstword $(ARGS))).py $(wordlist 2,$(words $(ARGS)),$(ARGS))

# Long runs of the fault harness and of power cuts: make faults ARGS="fault_harness --faults 500"
faults: model
	PYTHONPATH=tests/support $(OFFLINE) $(BIN)/python tests/faults/$(firstword $(ARGS)).py $(wordlist 2,$(words $(ARGS)),$(ARGS))

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python scripts/check_package.py

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Bytecode too, or under PYTHONDONTWRITEBYTECODE every process that a store starts would compile the source.
model: install
	$(BIN)/python -m compileall -q actors adapters api domain
	$(BIN)/python -c "import longhold; longhold.fetch_model()"

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(UV)
	$(SYNC)
	touch $@

$(PEERS): $(INSTALLED)
	$(SYNC) --group peers
	touch $@

$(NODE_MODULES): examples/typescript/package.json
	cd $(@D) && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

$(UV):
	$(PYTHON) -m pip install --quiet --upgrade --target .tools/uv "uv>=0.14,<0.15"
