PYTHON ?= python3
BIN := .venv/bin

.PHONY: help train evaluate tensorboard test lint wheel-check bench

help:  ## list these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

train: .venv/installed  ## train; ARGS="--data PATH key=value" (default: synthetic demo voices)
	$(BIN)/python -m mvpd_torch train $(ARGS)

evaluate: .venv/installed  ## cross-validate and write report.html; takes ARGS too
	$(BIN)/python -m mvpd_torch evaluate $(ARGS)

tensorboard: .venv/installed  ## serve the dashboard of every run in outputs/
	$(BIN)/tensorboard --logdir outputs $(ARGS)

test: .venv/installed-dev  ## run the tests
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: .venv/installed-dev  ## check style, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel-check: .venv/installed-dev  ## build a wheel from the sdist, and run it from an empty folder
	bash .ci/wheel-check

bench: .venv/installed-bench  ## time the product beside its peers; real data comes from MVPD_TEST_DATA
	for name in oselm mfcc stability api commands $(if $(MVPD_TEST_DATA),extraction); do \
		$(BIN)/python -m benchmarks.$$name || exit; done

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
