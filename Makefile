# Each target installs what it lacks on Debian or Ubuntu, and builds what it needs.
#
#   make demo [DATA='...']                 read sample data, or your own, beside xarray
#   make test                              every check; the test-* targets run one kind each
#   make lint                              formatters, linters and source checks
#   make format                            reformat the sources
#   make bench [WORKLOADS='...']           time hyperslab beside its peers
#   make wheel                             a self-contained wheel in dist/
#   make fuzz [FUZZ_SECONDS=] [PARSERS=]   a long run of the fuzzers

PYTHON ?= python3
BENCH_DATA ?= build/bench-data
FUZZ_SECONDS ?= 600

SHELL := /bin/bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
# The steps use every core themselves.
.NOTPARALLEL:

# uv installs no bytecode, so with this set every Python process would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

JOBS := $(shell nproc)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --system-certs
C_FILES = $(shell find include src cli python examples tests -name '*.[ch]')
PACKAGE_FILES := CMakeLists.txt pyproject.toml \
	$(shell find cmake include src cli python -not -path '*/__pycache__*')
CTEST := ctest --output-on-failure --no-tests=error --timeout 600 -j $(JOBS) --test-dir

.PHONY: build demo test lint format bench wheel fuzz clean build-packages test-packages servers \
	test-c test-threads test-neon test-fuzz test-install test-python \
	build-asan build-tsan build-fuzz

# ---- What the targets need ----

build-packages test-packages: %-packages:
	@scripts/install-packages.sh $*

servers: test-packages
	@scripts/install-servers.sh

$(BIN)/uv: | build-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"hyperslab needs Python 3.11 or newer: name one with make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv scikit-build-core

# One of the extras in pyproject.toml.
.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --requirement pyproject.toml --extra $*
	@touch $@

.venv/hyperslab: $(PACKAGE_FILES) | $(BIN)/uv build-packages
	$(INSTALL) --python $(BIN)/python --no-build-isolation --reinstall-package hyperslab \
		--config-setting build-dir=build/python .
	@touch $@

# rechunker works only with zarr 2, and with the xarray and Dask of that time.
build/rechunker/ready: bench/rechunker.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(INSTALL) --python $(@D)/bin/python --requirement $<
	@touch $@

# $(call configure,FOLDER,OPTIONS)
configure = cmake -B build/$1 -G Ninja --log-level=WARNING $2 >/dev/null
CHECKED := -DSLAB_TESTS=ON -DSLAB_WERROR=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
FUZZERS = $(basename $(notdir $(wildcard tests/fuzz/fuzz_*.c)))

build: build-packages
	$(call configure,release)
	ninja -C build/release --quiet

build-asan: test-packages
	$(call configure,asan,$(CHECKED)) -DSLAB_SANITIZE=address,undefined
	ninja -C build/asan --quiet

build-tsan: test-packages
	$(call configure,tsan,$(CHECKED)) -DSLAB_SANITIZE=thread
	ninja -C build/tsan --quiet threaded_tests

build-fuzz: test-packages
	$(call configure,fuzz,$(CHECKED)) -DSLAB_SANITIZE=address,undefined -DSLAB_FUZZ=ON \
		-DCMAKE_C_COMPILER=clang
	ninja -C build/fuzz --quiet $(FUZZERS)

# ---- Using it ----

# DATA reaches the demo through the environment, where no shell reads it.
demo: export DEMO_DATA = $(value DATA)
demo: .venv/has-demo .venv/hyperslab
	@$(BIN)/python examples/demo.py $${DEMO_DATA:+"$$DEMO_DATA"}

bench: .venv/has-bench .venv/hyperslab build/rechunker/ready
	$(BIN)/python bench/make_data.py '$(BENCH_DATA)'
	$(BIN)/python bench/compare.py '$(BENCH_DATA)' $(WORKLOADS) \
		--python rechunker=build/rechunker/bin/python

wheel: .venv/has-wheel | build-packages
	rm -rf build/wheel dist/hyperslab-*.whl
	$(BIN)/uv build --quiet --wheel --no-build-isolation --python $(BIN)/python \
		--config-setting build-dir=build/python --out-dir build/wheel
	PATH="$$PWD/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

clean:
	rm -rf build dist .venv

# ---- Checking it ----

test: lint test-c test-threads test-neon test-fuzz test-install test-python

format: .venv/has-lint
	$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff check --quiet --select I --fix
	$(BIN)/ruff format

lint: test-packages .venv/has-test
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/check_sources.py
	$(call configure,lint,-DSLAB_TESTS=ON -DSLAB_PYTHON=ON -DPython_EXECUTABLE="$$PWD/$(BIN)/python")
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p build/lint
	@echo "lint: passed"

test-c: build-asan
	$(CTEST) build/asan

test-threads: build-tsan
	TSAN_OPTIONS="halt_on_error=1 die_after_fork=0" $(CTEST) build/tsan --label-regex threads

test-neon: test-packages
	@mkdir -p build
	aarch64-linux-gnu-gcc -std=gnu11 -O2 -Wall -Wextra -Werror -ffp-contract=off -static -Iinclude \
		-Isrc tests/kernels/compare_kernels.c src/codec/kernels/*.c -lm -o build/kernels-neon
	$(if $(filter aarch64,$(shell uname -m)),,qemu-aarch64) build/kernels-neon

test-fuzz: build-fuzz
	@rm -rf build/fuzz/corpus
	scripts/fuzz.sh build/fuzz -runs=5000

fuzz: build-fuzz
	scripts/fuzz.sh build/fuzz -max_total_time=$(FUZZ_SECONDS) $(PARSERS)

test-install: test-packages build
	scripts/check-install.sh build/release

# These include the examples in README.md and docs/.
test-python: build-asan servers .venv/has-test .venv/hyperslab
	HYPERSLAB_BUILD="$$PWD/build/asan" $(BIN)/pytest -q -n $(JOBS) --dist worksteal
