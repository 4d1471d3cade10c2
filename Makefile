PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: help train evaluate serve tensorboard test test-all lint lint-web wheel-check gpu-check bench

help:  ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

train: .venv/installed  ## train; ARGS="--data PATH key=value" (default: synthetic demo voices)
	$(BIN)/python -m mvpd_torch train $(ARGS)

evaluate: .venv/installed  ## cross-validate and write report.html; takes ARGS too
	$(BIN)/python -m mvpd_torch evaluate $(ARGS)

serve: .venv/installed-serve  ## start the clinic's web page; ARGS="FOLDER --model RUN" (default: a synthetic demo model)
	$(BIN)/python -m mvpd_torch serve $(ARGS)

tensorboard: .venv/installed  ## serve the dashboard of every run in outputs/
	$(BIN)/tensorboard --logdir outputs $(ARGS)

test: .venv/installed-dev  ## run the tests, except the slow ones
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 -m "not slow" $(ARGS)

test-all: .venv/installed-dev  ## run all the tests; those of the web page need Chromium
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: .venv/installed-dev  ## check style, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-web:  ## check the scripts and styles; this needs Node.js
	$(BIOME) ci --error-on-warnings

gpu-check: .venv/installed-test  ## run the CUDA tests, and time the GPU against the CPU
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

wheel-check: .venv/installed-dev  ## build a wheel from the sdist, and run it from an empty folder
	bash .ci/wheel-check

bench: .venv/installed-bench  ## time the product beside its peers; real data comes from MVPD_TEST_DATA
	for name in oselm estimators mfcc stability api serve commands $(if $(MVPD_TEST_DATA),extraction); do \
		$(BIN)/python -m benchmarks.$$name || exit; done

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
