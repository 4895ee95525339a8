# Every target but `gpu` installs what it needs first, so each works on a fresh Debian or Ubuntu.

JOBS ?= $(shell nproc)
# The longer suites run a fixed one in so many of their cases.
ONE_IN ?= 1
VENV := .venv/bin
RUN := PYTHONPATH=$(CURDIR)/build/python $(VENV)/python
FUZZ := PYTHONPATH=$(CURDIR)/build/python:tests/python:tests/fuzz $(VENV)/python
CTEST := ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir

# The wheel's build and that without LLVM take their objects from the cache that the main build filled.
export CXX
export CCACHE_BASEDIR := $(CURDIR)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
# Packages are installed without bytecode, and each process would compile them again.
unexport PYTHONDONTWRITEBYTECODE

CXX_FILES = $(shell find cli examples include python src tests tools -name '*.cpp' -o -name '*.[ch]') bench/drive.c
JS_FILES = $(wildcard src/driver/page/*.js)
# What the compiler is given, which in a unity build is one file for each layer.
list_compiled = grep -oP '"file": "\K[^"]+' build/compile_commands.json | grep -v nanobind
clang = $$(command -v clang-$(1)-22 || echo $(VENV)/clang-$(1))

FIGURES := build/figures
figures = --json $(FIGURES)/$(1).json --markdown $(FIGURES)/$(1).md

# The tests that run on any GPU, with `pytest --device`.
GPU_TESTS := $(wildcard tests/python/test_semantics_*.py) \
  $(patsubst %,tests/python/test_%.py,random_graphs workloads onnx_nodes gpu gpu_race)

# The tests whose results `pytest --exported` takes from each model's export to ONNX.
EXPORT_TESTS := $(wildcard tests/python/test_traced_*.py) \
  $(patsubst %,tests/python/test_%.py,export onnx_ops onnx_geometry onnx_control onnx_subsets \
    onnx_recurrent random_graphs tosa_values \
    tosa_control tosa_versions definitions random_definitions reducers library blocks blocks_random)

.PHONY: build configure wheel test-neighbours demo lint format clean
.PHONY: bench bench-setup bench-sweep bench-tosa bench-python bench-chart
.PHONY: test test-avx512 test-slow test-mlir test-page test-sanitize test-install test-all
.PHONY: test-reference test-tflite test-torch-mlir test-gpu test-without-llvm test-export
.PHONY: test-staged test-exhaustive test-torch bench-torch exports test-models bench-models
.PHONY: sanitized fuzz fuzz-programs test-threads test-emulated gpu-stage gpu
.NOTPARALLEL:

build: configure
	cmake --build build

configure:
	scripts/setup.sh dev
	cmake -S . -B build -G Ninja -DTILEFOLD_TESTS=ON -DTILEFOLD_PYTHON=ON --log-level=WARNING

# auditwheel copies in the libraries that not every Linux has, with the patchelf in .venv.
wheel:
	scripts/setup.sh wheel
	rm -f build-install/*.whl dist/tilefold-*.whl
	$(VENV)/pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
	  -Cbuild-dir=build-install --wheel-dir build-install .
	PATH="$(CURDIR)/$(VENV):$$PATH" auditwheel repair --wheel-dir dist build-install/*.whl

demo: configure
	cmake --build build --target tilefold_python tilefold_cli
	$(RUN) examples/demo.py

test: build
	$(CTEST) build
	$(RUN) -m pytest -q -n $(JOBS)

# On a processor without AVX-512, LLVM splits each vector in two.
test-avx512: build
	TILEFOLD_EMULATE_AVX512=1 $(RUN) -m pytest -q -n $(JOBS) --one-in $(ONE_IN) \
	  $(patsubst %,tests/python/test_%.py,onnx_nodes random_graphs workloads convolution_layouts)

test-exhaustive: build
	$(RUN) -m pytest -q -m exhaustive

test-slow: build
	scripts/setup.sh estimators
	scripts/setup.sh cluster
	$(RUN) -m pytest -q -m slow

# The real models that come from PyTorch: 1.5 GB in .cache/models.
exports:
	scripts/setup.sh torch
	PYTHONPATH=bench .cache/torch/bin/python -m zoo

test-models: build exports
	$(RUN) -m pytest -q -m exports

test-export: build
	$(RUN) -m pytest -q -n $(JOBS) --exported $(EXPORT_TESTS)

test-mlir: build
	scripts/setup.sh mlir
	$(RUN) -m pytest -q -n $(JOBS) -m mlir

test-page: build
	scripts/setup.sh page
	$(RUN) -m pytest -q -m page tests/python/test_page.py

# These three judge TOSA with packages that cannot share an environment.
test-reference: PYTEST_FLAGS := -n $(JOBS)
test-reference test-tflite test-torch-mlir: test-%: build
	scripts/setup.sh $*
	.cache/$*/bin/python -m pytest -q $(PYTEST_FLAGS) tests/tosa/test_$(subst -,_,$*).py

sanitized:
	scripts/setup.sh clang
	version=$$(ls /usr/bin | grep -oP '^clang\+\+-\K\d+$$' | sort -n | tail -1); \
	  CC=clang-$$version CXX=clang++-$$version cmake -S . -B build-sanitize -G Ninja \
	  -DTILEFOLD_TESTS=ON -DTILEFOLD_SANITIZE=ON -DTILEFOLD_PYTHON=OFF -DTILEFOLD_CLI=OFF \
	  -DCMAKE_CXX_FLAGS=-g1 --log-level=WARNING
	cmake --build build-sanitize

test-sanitize: build sanitized
	TILEFOLD_CACHE_MB=0 $(CTEST) build-sanitize
	rm -rf build-sanitize/sample
	$(FUZZ) tests/fuzz/seeds.py build-sanitize/sample
	printf '%s\n' onnx mlir npy assumption | \
	  xargs -P $(JOBS) -I{} tests/fuzz/run.sh build-sanitize/sample {} -seed=1 -runs=5000

# An hour in all. The models of the tests are seeds too, and the corpus grows from run to run.
fuzz: build sanitized
	$(FUZZ) tests/fuzz/seeds.py .cache/corpus
	$(FUZZ) -m pytest -q -n $(JOBS) -p record --seeds=.cache/corpus
	printf '%s -max_total_time=%s\n' onnx 1800 mlir 1200 npy 300 assumption 300 | \
	  xargs -P $(JOBS) -L 1 tests/fuzz/run.sh .cache/corpus

# The short runs of CI are test_random_graphs.py.
fuzz-programs: build
	for k in $$(seq 1000 1099); do echo $${k}000 $$((k + 1))000; done | \
	  TILEFOLD_CACHE_DIR=build/cache xargs -P $(JOBS) -L 1 env $(FUZZ) tests/fuzz/random_programs.py

test-threads:
	scripts/setup.sh system
	cmake -S . -B build-threads -G Ninja -DTILEFOLD_TESTS=ON -DTILEFOLD_CLI=OFF \
	  -DCMAKE_CXX_FLAGS='-g1 -fsanitize=thread' --log-level=WARNING
	cmake --build build-threads --target tilefold_tests
	TILEFOLD_NUM_THREADS=4 TILEFOLD_CACHE_DIR=$$(mktemp -dp build-threads) \
	  setarch -R build-threads/tests/cpp/tilefold_tests --gtest_filter='Concurrency.*:Thread*:-*Fork*'

# Saved models on AArch64, and on x86-64 processors that lack what they need.
test-emulated: build
	scripts/setup.sh emulated
	cmake -S . -B build-arm -G Ninja -DTILEFOLD_RUNTIME_ONLY=ON -DCMAKE_SYSTEM_NAME=Linux \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-O1 --log-level=WARNING
	cmake --build build-arm
	$(RUN) -m pytest -q -n $(JOBS) --one-in $(ONE_IN) -m emulated tests/python/test_emulated.py

test-install: wheel
	$(VENV)/python -m pytest -q tests/packages/test_install.py

test-neighbours: wheel
	scripts/setup.sh neighbours
	$(VENV)/python -m pytest -q tests/packages/test_neighbours.py

# On OpenCL, and then through NVRTC.
test-gpu: export TILEFOLD_KEEP_CUDA := $(CURDIR)/build/kept-cuda
test-gpu: build
	scripts/setup.sh gpu
	rm -rf $(TILEFOLD_KEEP_CUDA) && mkdir $(TILEFOLD_KEEP_CUDA)
	$(RUN) -m pytest -q -n $(JOBS) --dist worksteal --device opencl --one-in $(ONE_IN) -m '' \
	  tests/python/test_minilm.py $(GPU_TESTS)
	$(RUN) -m pytest -q -n $(JOBS) -m 'nvrtc or simulated or gpu' \
	  tests/python/test_examples.py tests/python/test_nvrtc.py tests/python/test_*_simulated.py

# pytest's log capture would turn on PyTorch's slow tracing logs. ONE_IN=40 runs a fixed sample.
test-torch: export OMP_NUM_THREADS := 1
test-torch: build
	scripts/setup.sh torch
	.cache/torch/bin/python -m pytest -q -n $(JOBS) --dist worksteal -p conftest -p no:logging \
	  --one-in $(ONE_IN) tests/pytorch

test_without_llvm = PYTHONPATH=$(CURDIR)/$(1)/python $(VENV)/python -m pytest -q \
  -o pythonpath=tests/python tests/without_llvm.py

test-without-llvm:
	scripts/setup.sh gpu
	cmake -S . -B build-without-llvm -G Ninja -DTILEFOLD_LLVM=OFF -DTILEFOLD_CLI=OFF \
	  -DTILEFOLD_PYTHON=ON --log-level=WARNING
	cmake --build build-without-llvm
	$(call test_without_llvm,build-without-llvm) -k 'not staged'

# As `make gpu-stage gpu` does it, but unoptimised, and with a short test.
test-staged: export STAGED := build-staged/staged
test-staged:
	scripts/setup.sh gpu
	FOR_PYTHON=$$($(VENV)/python -c 'import platform; print(platform.python_version())') \
	  scripts/gpu.sh stage
	PYTHON=$(VENV)/python GPU_BUILD=build-staged CXXFLAGS=-O0 ONLY=build scripts/gpu.sh run
	$(call test_without_llvm,build-staged)

test-all: test test-mlir test-page test-avx512 test-sanitize test-slow test-install
test-all: test-threads test-emulated test-neighbours
test-all: test-staged test-exhaustive test-torch test-models
test-all: test-reference test-tflite test-torch-mlir test-gpu test-without-llvm test-export

# For a GPU's machine that is offline and has no LLVM. scripts/gpu.sh lists the settings.
gpu-stage:
	scripts/setup.sh dev
	scripts/gpu.sh stage

gpu:
	scripts/gpu.sh run $(GPU_TESTS)

lint: configure
	scripts/setup.sh lint
	$(VENV)/ruff format --check --quiet
	$(VENV)/ruff check --quiet
	$(VENV)/mypy
	@echo clang-format; $(call clang,format) --dry-run --Werror $(CXX_FILES) $(JS_FILES)
	@echo clang-tidy; $(list_compiled) | xargs -n 1 -P $(JOBS) $(call clang,tidy) -p build --quiet

format:
	scripts/setup.sh lint
	$(VENV)/ruff format --quiet
	@$(call clang,format) -i $(CXX_FILES) $(JS_FILES)

bench-setup: configure
	scripts/setup.sh bench
	cmake --build build --target tilefold_python
	mkdir -p $(FIGURES)

bench: bench-setup
	$(RUN) bench/race.py $(call figures,race)
	$(RUN) bench/race.py bench/held_out/*.onnxtxt $(call figures,held_out)
	$(RUN) bench/limits.py --json $(FIGURES)/limits.json
	$(RUN) bench/long_graphs.py --json $(FIGURES)/long_graphs.json
	$(RUN) bench/minilm.py --json $(FIGURES)/minilm.json
	$(RUN) bench/saved.py --json $(FIGURES)/saved.json

bench-sweep: bench-setup
	$(RUN) bench/sweep.py $(call figures,sweep)

bench-tosa: build
	scripts/setup.sh iree
	mkdir -p $(FIGURES)
	$(RUN) bench/tosa_race.py $(call figures,tosa)

bench-python: bench-setup
	$(RUN) bench/traced_race.py $(call figures,traced)
	$(RUN) bench/python_examples.py $(call figures,examples)

bench-models: bench-setup exports
	scripts/setup.sh estimators
	$(RUN) bench/real_models.py --json $(FIGURES)/models.json

bench-torch: build
	scripts/setup.sh torch
	mkdir -p $(FIGURES)
	PYTHONPATH=$(CURDIR)/build/python .cache/torch/bin/python bench/torch_models.py \
	  --json $(FIGURES)/torch.json

# From the figures that the last `make bench bench-sweep` left.
bench-chart:
	$(RUN) bench/chart.py docs/performance.svg \
	  --section 'The race' $(FIGURES)/race.json \
	  --section 'Held-out workloads' $(FIGURES)/held_out.json \
	  --section 'The sweep' $(FIGURES)/sweep.json

clean:
	rm -rf build build-*
