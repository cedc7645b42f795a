# A short front for CMake.
#   make            build/tofro and the libraries      make test       the tests that need no large peer
#   make demo       three small real examples          make test-all   every test; downloads PyTorch, JAX
#   make install    under PREFIX                                       and a speech model
#   make lint       formatters and analysers           make test-gpu   the tests and benchmark on a card
#   make bench      the benchmarks

BUILD ?= build
PREFIX ?= /usr/local
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
PYTHON = $(abspath $(VENV))/bin/python
C_SOURCES = $(shell find include src cli python tests bench examples -name '*.[ch]' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

export PYTHONPATH = $(CURDIR)/python
export TOFRO_BUILD = $(abspath $(BUILD))
MAKEFLAGS += --no-print-directory

.PHONY: all demo install test test-all test-gpu lint bench with-python clean
.NOTPARALLEL:

all:
	@tools/need gcc g++ cmake libjansson-dev zlib1g-dev
	@echo "Building in $(BUILD)/"
	@cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS) >/dev/null
	@cmake --build $(BUILD) -j $(JOBS) >/dev/null

demo: all
	@TOFRO=$(BUILD)/tofro examples/demo.sh

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

# One environment serves all targets; each adds its own list of packages to it.
$(VENV)/has-%: requirements/%.txt
	@tools/need python3-venv python3-dev
	@echo "Installing $< into $(VENV)"
	@test -x $(PYTHON) || python3 -m venv $(VENV)
	@PYTHONPATH= $(PYTHON) -m pip install -q -r $<
	@touch $@

with-python:
	@tools/need libcmocka-dev pkgconf
	@$(MAKE) all CMAKE_FLAGS="-DTOFRO_TESTS=ON -DTOFRO_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON) $(CMAKE_FLAGS)"

test: $(VENV)/has-test with-python
	ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)
	$(PYTHON) -m pytest -q tests/python

test-all: $(VENV)/has-test $(VENV)/has-peers test
	@tools/need pocketsphinx-testdata
	$(PYTHON) -m pytest -q tests/peers
	$(PYTHON) -m pytest -q tests/cuda

test-gpu:
	tests/cuda/run

lint: $(VENV)/has-test $(VENV)/has-peers $(VENV)/has-lint with-python
	@tools/need clang-format clang-tidy libomp-dev
	clang-format --dry-run --Werror $(C_SOURCES)
	$(PYTHON) tools/tidy.py $(BUILD)
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m ruff check .
	$(PYTHON) -m mypy

bench: $(VENV)/has-test $(VENV)/has-peers $(VENV)/has-bench with-python
	@cmake --build $(BUILD) --target bench_timer >/dev/null
	@for name in $(or $(ONLY),ctc_loss hmm_speed paths genome everywhere); do $(PYTHON) bench/$$name.py || exit; done

clean:
	rm -rf $(BUILD) python/tofro/*.so
