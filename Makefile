PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench quality release-check

demo: $(VENV)/installed
	mkdir -p demo
	$(BIN)/hoplearn embed karate --color club -o demo/karate.csv --plot demo/karate.png
	$(BIN)/hoplearn embed les-miserables --method node2vec --plot demo/les-miserables.html
	$(BIN)/hoplearn train agent flappy -o demo/bird.hop --plot demo/learning.png
	$(BIN)/hoplearn play demo/bird.hop --record demo/bird.gif
	@echo "The pictures are in $(CURDIR)/demo: karate.png, les-miserables.html, learning.png and bird.gif"

test: $(VENV)/installed-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal --quiet

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# AREAS="embeddings reading" runs only those.
bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks speed $(AREAS)

quality: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks quality $(AREAS)

release-check: $(VENV)/installed
	.ci/release $(BIN)/python

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@ $(VENV)/installed
