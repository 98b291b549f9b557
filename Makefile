# Each target installs what it lacks on Debian or Ubuntu, and builds what it needs.
#
#   make demo [DATA='...']                 read sample data, or your own, beside xarray
#   make check                             the quick checks, for after an edit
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
PYTEST := -m pytest -q -n $(JOBS) --dist worksteal
CTEST := ctest --output-on-failure --no-tests=error --timeout 600 -j $(JOBS) --test-dir

.PHONY: build develop demo check test lint lint-quick format bench wheel fuzz clean \
	build-packages test-packages servers build-dev build-asan build-tsan build-fuzz \
	test-c test-threads test-neon test-fuzz test-install test-python test-python-asan \
	test-python-oldest test-python-newest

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

# $(call editable,ENVIRONMENT): Python edits take effect at once, and `make develop` builds the rest.
# A plain path replaces the import hook, which would come before the PYTHONPATH of other builds.
editable = $(INSTALL) --python $1/bin/python --no-deps --reinstall-package hyperslab \
	--config-setting wheel.cmake=false --config-setting wheel.py-api=py3 \
	--config-setting editable.mode=inplace --editable . && \
	echo "$(CURDIR)/python" >$$(find $1/lib -name '_*hyperslab*.pth')

.venv/hyperslab: pyproject.toml | $(BIN)/uv
	$(call editable,.venv)
	@touch $@

# The oldest NumPy, xarray and Dask that pyproject.toml allows.
build/oldest/ready: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(INSTALL) --python $(@D)/bin/python --requirement $< --extra test 'pandas<3' \
		$$(grep -oP '"\K(numpy|xarray|dask)(\[\w+\])?>=[\d.]+' $< | sed 's/>=/==/')
	$(call editable,$(@D))
	@touch $@

# The newest xarray and Icechunk need a newer Python. conda-forge has PyTorch's build for CPUs,
# which is gigabytes smaller than the one that pip installs.
build/newest/ready: pyproject.toml | $(BIN)/uv
	rm -rf $(@D)
ifeq ($(shell command -v micromamba),)
	$(BIN)/uv venv --quiet --system-certs --python 3.12 $(@D)
	$(INSTALL) --python $(@D)/bin/python torch
else
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels -c conda-forge \
		python=3.12 'pytorch=*=cpu_generic*'
endif
	$(INSTALL) --python $(@D)/bin/python --requirement $< --extra test
	$(call editable,$(@D))
	@touch $@
# rechunker works only with zarr 2, and with the xarray and Dask of that time.
build/rechunker/ready: bench/rechunker.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(INSTALL) --python $(@D)/bin/python --requirement $<
	@touch $@

# $(call configure,FOLDER,OPTIONS)
configure = cmake -B build/$1 -G Ninja --log-level=WARNING $2 >/dev/null
CHECKED := -DSLAB_TESTS=ON -DSLAB_WERROR=ON -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1
WITH_PYTHON := -DSLAB_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
# $(call own_package,FOLDER): that build's module among links to the Python sources.
own_package = mkdir -p build/$1/package && find build/$1/package -type l -delete && \
	find python/hyperslab -name '*.py' -printf '%P\n' | while read -r file; do \
		mkdir -p "build/$1/package/hyperslab/$$(dirname "$$file")" && \
		ln -s "$(CURDIR)/python/hyperslab/$$file" "build/$1/package/hyperslab/$$file"; done
in_package = -DSLAB_PYTHON_PATH="$(CURDIR)/build/$1/package"
# $(call using,FOLDER): the environment in which the Python tests use that build.
using = HYPERSLAB_BUILD="$(CURDIR)/build/$1" PYTHONPATH="$(CURDIR)/build/$1/package"
FUZZERS = $(basename $(notdir $(wildcard tests/fuzz/fuzz_*.c)))

build: build-packages
	$(call configure,release)
	ninja -C build/release --quiet

develop: .venv/hyperslab | build-packages
	$(call configure,release,$(WITH_PYTHON))
	ninja -C build/release --quiet

build-dev: test-packages .venv/hyperslab
	@$(call own_package,dev)
	$(call configure,dev,$(CHECKED) $(WITH_PYTHON) $(call in_package,dev))
	ninja -C build/dev --quiet

build-asan: test-packages .venv/hyperslab
	@$(call own_package,asan)
	$(call configure,asan,$(CHECKED) $(WITH_PYTHON) $(call in_package,asan)) \
		-DSLAB_SANITIZE=address,undefined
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
demo: .venv/has-demo develop
	@$(BIN)/python examples/demo.py $${DEMO_DATA:+"$$DEMO_DATA"}

bench: .venv/has-bench develop build/rechunker/ready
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

test: lint test-c test-threads test-neon test-fuzz test-install test-python test-python-oldest \
	test-python-newest test-python-asan

check: lint-quick build-dev
	{ git diff --name-only --diff-filter=d HEAD; git ls-files --others --exclude-standard; } | \
		sed -n '/\.c$$/p' | xargs -r -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p build/dev
	$(CTEST) build/dev --label-exclude slow
	$(call using,dev) $(BIN)/python $(PYTEST) -m 'not servers and not slow'

format: .venv/has-lint
	$(BIN)/clang-format -i $(C_FILES)
	$(BIN)/ruff check --quiet --select I --fix
	$(BIN)/ruff format

lint-quick: test-packages .venv/has-test
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/check_sources.py
	@cd src && find * -name '*.h' ! -name '*_template.h' -printf '#include "%p"\n' | \
		$(CC) -fsyntax-only -Werror -D_GNU_SOURCE -I. -I../include -x c -

lint: lint-quick
	$(call configure,lint,-DSLAB_TESTS=ON $(WITH_PYTHON))
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p build/lint
	@echo "lint: passed"

test-c: build-asan
	$(CTEST) build/asan

test-threads: build-tsan
	TSAN_OPTIONS="halt_on_error=1 die_after_fork=0" $(CTEST) build/tsan --label-regex threads

test-neon: test-packages
	@mkdir -p build
	aarch64-linux-gnu-gcc -std=gnu11 -O2 -Wall -Wextra -Werror -ffp-contract=off -static -Iinclude \
		-Isrc tests/kernels/compare_kernels.c src/codec/kernels/*.c src/reduce/kernels*.c \
		-lm -o build/kernels-neon
	$(if $(filter aarch64,$(shell uname -m)),,qemu-aarch64) build/kernels-neon

test-fuzz: build-fuzz
	@rm -rf build/fuzz/corpus
	scripts/fuzz.sh build/fuzz -runs=5000

fuzz: build-fuzz
	scripts/fuzz.sh build/fuzz -max_total_time=$(FUZZ_SECONDS) $(PARSERS)

test-install: test-packages build
	scripts/check-install.sh build/release

# These include the examples in README.md and docs/.
test-python: build-asan servers .venv/has-test develop
	HYPERSLAB_BUILD="$(CURDIR)/build/asan" $(BIN)/python $(PYTEST)

# The tests that depend most on the versions of NumPy, xarray and Dask.
ON_XARRAY := $(addprefix tests/python/test_,xarray*.py deferred.py loader*.py)

test-python-oldest: build/oldest/ready develop
	build/oldest/bin/python $(PYTEST) -m 'not servers and not memory' $(ON_XARRAY) \
		-k 'not dask_array_from_the_first_release' # which a newer Dask pickled

test-python-newest: build/newest/ready servers develop
	build/newest/bin/python $(PYTEST) -m 'not memory' $(ON_XARRAY) \
		tests/python/test_icechunk.py tests/torch \
		-k 'not without_dask' # it hides Dask in a way that the newest xarray sees through

# Python frees little at exit, so leaks are left to the C tests. libstdc++ must be there from the
# start for ASan to pass on the exceptions of other packages.
test-python-asan: ON_EXTENSION = $(addprefix tests/python/test_,$(addsuffix .py,api archives background \
	bad_chunks codecs concurrency grib* hdf5 hdf5_damage icechunk index_files join_grids loader* \
	more_codecs reduce rechunk_encoding selections source_objects travel))
test-python-asan: build-asan .venv/has-test
	$(call using,asan) ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(BIN)/python $(PYTEST) -m 'not servers and not slow and not memory' $(ON_EXTENSION)
