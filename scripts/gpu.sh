#!/usr/bin/env bash
# Tests and races tilefold on a machine that has a GPU, but no network and no LLVM.
#
#   scripts/gpu.sh stage         online: puts headers and wheels in $STAGED, to go with the checkout
#     FOR_PYTHON=3.12            the version of Python on that machine
#
#   scripts/gpu.sh run TEST...   offline: builds the package, runs the tests, then runs the race
#     DEVICE=cuda                or opencl, or one of several, as in cuda:1
#     ONLY=                      build, tests or race
#     ONE_IN=1                   runs one in so many of each test's cases
#     RACE=                      arguments for bench/gpu_race.py
#     PYTHON=python3             has NumPy and pip; for CUDA, PyTorch and CuPy too
#     JOBS=$(nproc)
set -euo pipefail
cd "$(dirname "$0")/.."

staged=$(realpath -m "${STAGED:-.staged}")
build=$(realpath -m "${GPU_BUILD:-build-gpu}")
device=${DEVICE:-cuda}
python=${PYTHON:-python3}
jobs=${JOBS:-$(nproc)}
pip_options=(--quiet --disable-pip-version-check --no-deps -r requirements/staged.txt)
failed=()

die() {
  echo "$*" >&2
  exit 2
}

stage() {
  rm -rf "$staged"/{include,wheels}
  mkdir -p "$staged/include"
  cp -pr /usr/include/{fmt,nlohmann,protozero,xxhash.h} "$staged/include"
  .venv/bin/pip download "${pip_options[@]}" --dest "$staged/wheels" --only-binary=:all: \
    --python-version "${FOR_PYTHON:-3.12}" --platform=manylinux{2014,_2_27,_2_28}_x86_64
  echo "Staged $(du -sh "$staged" | cut -f1) in $staged, for Python ${FOR_PYTHON:-3.12}."
}

# They go beside the package, so that one entry in PYTHONPATH gives both.
install_wheels() {
  local record=$build/installed-wheels.txt
  cmp -s <(ls "$staged/wheels") "$record" && return
  rm -rf "$build/python"
  "$python" -m pip install "${pip_options[@]}" --no-index --find-links "$staged/wheels" \
    --no-compile --target "$build/python" ||
    die "The staged wheels do not install in $("$python" -V)." \
      "If they are for another version, name this one: make gpu-stage FOR_PYTHON=..."
  ls "$staged/wheels" >"$record"
}

build_package() {
  [[ -d $staged/wheels ]] || die "Nothing is staged in $staged: run make gpu-stage while online."
  "$python" -c 'import numpy' || die "This needs a Python with NumPy: name one with PYTHON=..."
  install_wheels
  command -v ccache >/dev/null || unset CMAKE_CXX_COMPILER_LAUNCHER
  ! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja
  cmake -S . -B "$build" --log-level=WARNING -DTILEFOLD_LLVM=OFF -DTILEFOLD_CLI=OFF \
    -DTILEFOLD_PYTHON=ON -DTILEFOLD_HEADERS="$staged/include" \
    -DPython_EXECUTABLE="$("$python" -c 'import sys; print(sys.executable)')"
  cmake --build "$build" --parallel "$jobs"
}

# A part that fails does not stop the next.
part() {
  echo "== $1 (at $SECONDS s)"
  "${@:2}" || failed+=("$1")
}

# Neither the machine's own plugins nor a package in build/ may take part.
run_pytest() {
  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$python" -m pytest -q -p xdist.plugin \
    -o pythonpath='tests/python bench' --device "$device" "$@"
}

run_tests() {
  part "the tests" run_pytest -n "$jobs" --one-in "${ONE_IN:-1}" \
    -m 'not (slow or mlir or page or nvrtc or simulated or cuda)' "$@"
  if [[ $device == cuda* ]]; then
    part "the tests of CUDA tensors" run_pytest -m cuda tests/python/test_cuda_tensors.py
  fi
  local why
  export HF_HUB_OFFLINE=1
  if why=$(PYTHONPATH=$PYTHONPATH:bench "$python" -c 'import minilm, onnxruntime; minilm.download()' 2>&1)
  then
    part "the tests of MiniLM" run_pytest -m slow tests/python/test_minilm.py
  else
    echo "== MiniLM is NOT tested, as the model or a package for it is not here: ${why##*$'\n'}"
  fi
}

run_race() {
  mkdir -p "$build/figures"
  # shellcheck disable=SC2086 # RACE is several words, and may have patterns
  part "the race" "$python" bench/gpu_race.py --device "$device" \
    --json "$build/figures/gpu.json" --markdown "$build/figures/gpu.md" ${RACE:-}
}

run() {
  [[ ${ONLY:-} =~ ^(|build|tests|race)$ ]] || die "ONLY must be build, tests or race, not $ONLY."
  export PYTHONPATH=$build/python${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
  # That is where tilefold looks for NVRTC.
  if [[ -z ${CUDA_HOME:-} && ! -d /usr/local/cuda ]] && command -v nvcc >/dev/null; then
    CUDA_HOME=$(dirname "$(realpath "$(command -v nvcc)")")/..
    export CUDA_HOME
  fi
  build_package
  [[ ${ONLY:-tests} != tests ]] || run_tests "$@"
  [[ ${ONLY:-race} != race ]] || run_race
  echo "== done (at $SECONDS s)"
  for name in "${failed[@]}"; do echo "FAILED: $name" >&2; done
  ((${#failed[@]} == 0))
}

case ${1:-} in
  stage) stage ;;
  run) run "${@:2}" ;;
  *) die "usage: $0 stage | run TEST..." ;;
esac
