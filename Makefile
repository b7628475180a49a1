# Every target builds the environment that it needs. Choose the interpreter with: make PYTHON=python3.12 test
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGING := pyproject.toml setup.py constraints.txt

.PHONY: demo test test-long lint bench

demo: .venv/.core
	$(BIN)/python exec/trainMADDPG.py fast --out trainedModels/demo
	@echo "Now open trainedModels/demo/demo.gif and trainedModels/demo/learningCurve.png"

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-long: .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 -m long

# mypy cannot follow the mapped folders of an editable install, so it reads them laid out as the package.
lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	rm -rf build/typed && mkdir -p build/typed && cp -R src build/typed/rlcompose
	cp -R environment visualize exec build/typed/rlcompose
	MYPYPATH=build/typed $(BIN)/mypy --package rlcompose

bench: .venv/.core .venv-peers/.installed
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/timeToSkill.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("rlcompose needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.core: $(PACKAGING) | $(BIN)/python
	@echo "Installing rlcompose into .venv; the first time takes a few minutes"
	$(INSTALL) --editable .
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.core
	$(INSTALL) --editable ".[$*]"
	touch $@

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
