# Every target builds the environment that it needs. Choose the interpreter with: make PYTHON=python3.12 test
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGING := pyproject.toml setup.py constraints.txt

.PHONY: demo play test test-long test-proxy lint docs bench

demo: .venv/.linked
	$(BIN)/python exec/trainMADDPG.py fast --out trainedModels/demo
	@echo "Now open trainedModels/demo/demo.gif and trainedModels/demo/learningCurve.png"

play: .venv/.linked
	$(BIN)/python exec/play.py trainedModels/pretrained/chase

test: .venv/.test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile -rs

test-long: .venv/.test
	XLA_FLAGS= $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 -m long

test-proxy: .venv/.test
	$(BIN)/python -m pytest -m proxy tests/exec/test_page.py

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	MYPYPATH=.venv/linked $(BIN)/mypy --package rlcompose

docs: .venv/.docs
	$(BIN)/mkdocs build --strict
	@echo "Now open build/site/index.html. Its search needs a server, such as $(BIN)/mkdocs serve"

bench: .venv/.test .venv-torch/.installed .venv-sbx/.installed .venv-jaxmarl/.installed .venv-rltools/.installed
	$(BIN)/python benchmarks/race.py
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/profileChase.py
	$(BIN)/python benchmarks/timeToSkill.py
	$(BIN)/python benchmarks/participants.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("rlcompose needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/.core: $(PACKAGING) | $(BIN)/python
	@echo "Installing rlcompose into .venv; the first time takes a few minutes"
	$(INSTALL) --editable .
	touch $@

# Editors and mypy cannot follow the import hook of an editable install, so links lay the folders out as the package.
.venv/.linked: .venv/.core src
	rm -rf .venv/linked && mkdir -p .venv/linked/rlcompose
	ln -s "$(CURDIR)"/src/[a-z]* "$(CURDIR)"/src/__init__.py .venv/linked/rlcompose
	ln -s "$(CURDIR)"/environment "$(CURDIR)"/visualize "$(CURDIR)"/exec .venv/linked/rlcompose
	echo "$(CURDIR)/.venv/linked" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/rlcompose-linked.pth"
	touch $@

.venv/.test .venv/.lint .venv/.docs: .venv/.%: .venv/.core | .venv/.linked
	$(INSTALL) --editable ".[$*]"
	touch $@

.venv-%/.installed: benchmarks/peers/%.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --requirement $<
	touch $@
