#!/usr/bin/env bash
# Installs what is missing, and nothing else: system packages with apt, Python packages into .venv.
#   scripts/setup.sh system   what the build needs from Debian or Ubuntu
#   scripts/setup.sh dev      that, and .venv
#   scripts/setup.sh lint     that, and clang-format and clang-tidy 22
#   scripts/setup.sh clang    that, and Clang with its sanitizers and libFuzzer
#   scripts/setup.sh mlir     that, and the programs of MLIR 19 and 22
#   scripts/setup.sh page     that, and Chromium
#   scripts/setup.sh gpu      that, OpenCL on the CPU, a checker for it, and NVIDIA's compiler library
#   scripts/setup.sh emulated that, QEMU, and a compiler for AArch64
#   scripts/setup.sh bench    that, and the peers in the race
#   scripts/setup.sh estimators   that, and scikit-learn with its exporter
#   scripts/setup.sh cluster  that, and Dask
#   scripts/setup.sh wheel    that, git, and the tools that make a wheel
#   scripts/setup.sh neighbours   that, and PyTorch, JAX and Numba
#   scripts/setup.sh iree     that, and the peer on TOSA files
#   scripts/setup.sh reference|tflite|torch|torch-mlir
#                             that, and those packages in an environment of their own, in .cache
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

installed() { [[ $(dpkg-query -W -f='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

run_apt() {
  local sudo=()
  [[ $(id -u) == 0 ]] || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

update_once() {
  [[ -n ${updated:-} ]] || run_apt update || echo "Going on with the package lists as they are." >&2
  updated=yes
}

offered() {
  update_once
  [[ $(apt-cache policy "$1") =~ Candidate:\ [0-9] ]]
}

apt_install() {
  local package missing=()
  for package; do installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  update_once
  run_apt install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Takes the names of packages, with VERSION for that of the newest LLVM.
install_from_llvm() {
  local test version
  for test in installed offered; do
    for version in 22 21 20 19; do
      if "$test" "llvm-$version-dev"; then
        apt_install "${@/VERSION/$version}"
        return
      fi
    done
  done
  echo "tilefold needs LLVM 19 to 22, which apt does not offer on this system." >&2
  exit 1
}

python_can() { "$python" -c "$1" 2>/dev/null; }

install_system() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here: install what docs/usage.md lists, if it is missing." >&2
    return
  fi
  apt_install g++ cmake ninja-build ccache libfmt-dev libprotozero-dev libzip-dev \
    libcli11-dev nlohmann-json3-dev libgtest-dev libxxhash-dev zlib1g-dev libzstd-dev
  install_from_llvm llvm-VERSION-dev
  python_can 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ||
    apt_install python3-dev python3-venv
}

# A copy of the list in the environment records that it has been installed.
pip_install() {
  local list=requirements/$1.txt environment=${2:-.venv}
  local record=$environment/installed-$1.txt
  cmp -s "$list" "$record" && return
  echo "Installing $list"
  .venv/bin/pip --python "$environment" install --quiet --disable-pip-version-check \
    --no-compile -r "$list"
  cp "$list" "$record"
}

install_dev() {
  install_system
  if [[ ! -x .venv/bin/pip ]]; then
    if ! python_can 'import sys; assert sys.version_info >= (3, 11)'; then
      echo "tilefold needs Python 3.11 or later: name one with PYTHON=..." >&2
      exit 1
    fi
    "$python" -m venv .venv
  fi
  pip_install dev
}

install_apart() {
  [[ -x .cache/$1/bin/python ]] || .venv/bin/python -m venv --without-pip ".cache/$1"
  pip_install "$1" ".cache/$1"
}

install_linters() {
  if command -v clang-format-22 >/dev/null && command -v clang-tidy-22 >/dev/null; then
    return
  elif [[ ! -x .venv/bin/clang-tidy ]] && command -v apt-get >/dev/null && offered clang-tidy-22; then
    apt_install clang-format-22 clang-tidy-22
  else
    pip_install clang-tools
  fi
}

install_mlir() {
  local package packages=(mlir-19-tools mlir-22-tools llvm-22-tools)
  for package in "${packages[@]}"; do
    if ! installed "$package" && ! offered "$package"; then
      echo "These tests need $package, which apt does not offer on this system." >&2
      exit 1
    fi
  done
  apt_install "${packages[@]}"
}

install_chromium() {
  command -v "${CHROMIUM:-chromium}" >/dev/null && return
  # Ubuntu has no such package: its chromium-browser only installs a snap.
  if [[ -n ${CHROMIUM:-} ]] || ! offered chromium; then
    echo "These tests need Chromium, but there is no ${CHROMIUM:-chromium in apt}." \
      "Install Chromium or Chrome, not as a snap, and name it: CHROMIUM=google-chrome make test-page" >&2
    exit 1
  fi
  apt_install chromium fonts-dejavu-core
}

case ${1:-} in
  system) install_system ;;
  dev) install_dev ;;
  lint) install_dev; install_linters ;;
  clang) install_dev; install_from_llvm clang-VERSION libclang-rt-VERSION-dev ;;
  mlir) install_dev; install_mlir ;;
  page) install_dev; install_chromium ;;
  gpu) install_dev; apt_install ocl-icd-libopencl1 pocl-opencl-icd oclgrind; pip_install nvrtc ;;
  emulated) install_dev; apt_install g++-aarch64-linux-gnu qemu-user ;;
  wheel) install_dev; apt_install git; pip_install wheel ;;
  bench | cluster | estimators | iree | neighbours) install_dev; pip_install "$1" ;;
  reference | tflite | torch | torch-mlir) install_dev; install_apart "$1" ;;
  *) echo "usage: $0 system|dev|lint|clang|mlir|page|gpu|emulated|bench|estimators|cluster|wheel|neighbours|iree|reference|tflite|torch|torch-mlir" >&2; exit 2 ;;
esac
