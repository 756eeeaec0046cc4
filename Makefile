# Short names for the jobs of run.py. AREAS="embeddings reading" runs only those benchmarks.
PYTHON ?= python3
VENV ?= .venv
export VENV

.PHONY: install demo test test-lowest lint bench quality release-check

install demo test test-lowest lint:
	$(PYTHON) run.py $@

bench quality:
	$(PYTHON) run.py $@ $(AREAS)

release-check: install
	.ci/release $(VENV)/bin/python
