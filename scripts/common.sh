# shellcheck shell=bash
# What the scripts share. Each step does nothing, quickly, when its result is already there.
# Messages and the output of tools go to standard error.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
venv=$root/build/venv
# Apart, since the other tests must pass without PyTorch and TensorFlow.
frameworks_venv=$root/build/frameworks-venv
# So that a checkout in another folder finds what this one compiled.
export CCACHE_BASEDIR=$root
# shellcheck disable=SC2034  # The scripts that source this file read it.
known_leaks=suppressions=$root/tests/sanitizers/leaks.txt:print_suppressions=0

# Debian 12's packages.
library_packages=(libcli11-dev libfmt-dev libhwy-dev liblzf-dev libnanoflann-dev libstb-dev libtbb-dev
  libyaml-cpp-dev libzip-dev nlohmann-json3-dev opencl-headers)
build_packages=(g++ cmake ninja-build "${library_packages[@]}")
test_packages=(catch2 ccache libboost-dev libeigen3-dev oclgrind ocl-icd-libopencl1 pocl-opencl-icd pkg-config
  python3-dev python3-venv)
# shellcheck disable=SC2034  # The scripts that source this file read it.
benchmark_packages=(libbenchmark-dev libopenblas-dev)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# install_packages PACKAGE...
install_packages() {
  if ! have apt-get; then
    say "This system has no apt-get. Going on as if it had the equivalents of: $*"
    return
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
  for package in "$@"; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if (($(id -u) != 0)); then
    have sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One unreachable source fails the update, and the others may still have what is needed.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}

# The one that this system's apt uses.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands it.
  apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p
}

# install_python_packages REQUIREMENTS_FILE: into $venv.
install_python_packages() {
  local wanted installed
  wanted=$(cksum <"$1")
  installed=$venv/installed-${wanted%% *}
  [[ -f $installed && -x $venv/bin/python3 ]] && return
  say "Installing the Python packages of ${1#"$root"/} into ${venv#"$root"/}"
  install_packages python3-venv ca-certificates
  [[ -x $venv/bin/python3 && -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
  "$venv/bin/python3" -m pip install --quiet --disable-pip-version-check -r "$1" >&2
  touch "$installed"
}

# install_from_conda NAME [--no-deps]: the packages of scripts/requirements/conda-NAME.txt into build/NAME, where
# the presets look.
install_from_conda() {
  local prefix=$root/build/$1 specs=$root/scripts/requirements/conda-$1.txt tool
  cmp -s "$specs" "$prefix/installed" && return
  mkdir -p "$root/build"
  for tool in micromamba mamba conda py-rattler; do
    [[ $tool == py-rattler ]] || have "$tool" || continue
    say "Installing ${specs#"$root"/} from conda-forge with $tool"
    rm -rf "$prefix"
    if [[ $tool == py-rattler ]]; then
      install_python_packages "$root/scripts/requirements/rattler.txt"
      "$venv/bin/python3" "$root/scripts/install_conda_packages.py" "$specs" "$prefix" "${@:2}" >&2 || continue
    else
      "$tool" create --yes --quiet "${@:2}" --override-channels --channel conda-forge --prefix "$prefix" \
        --file "$specs" >&2 || continue
    fi
    cp "$specs" "$prefix/installed"
    return
  done
  die "could not install ${specs#"$root"/} from conda-forge; docs/installing.md tells how to build without it"
}

# Debian has no LASzip. conda-forge's works with the system's C++ library, so it is installed alone.
install_laszip() { install_from_conda laszip --no-deps; }

# Its package depends on 400 others, and the example needs only its headers and Boost's.
install_pcl_headers() {
  [[ -d $root/build/pcl/usr/include ]] || ! have apt-get && return
  mkdir -p "$root/build/pcl"
  (cd "$root/build/pcl" && apt-get download -qq libpcl-dev && dpkg-deb --extract ./*.deb . && rm ./*.deb) >&2 ||
    say "Going on without PCL's headers"
}

# Each takes further Debian packages to install in the same step.
set_up_build() {
  install_packages "${build_packages[@]}" "$@"
  install_laszip
}

set_up_tests() {
  set_up_build "${test_packages[@]}" "$@"
  install_python_packages "$root/scripts/requirements/test.txt"
  install_from_conda pdal
  install_pcl_headers
}

# After set_up_tests.
set_up_frameworks() {
  venv=$frameworks_venv install_python_packages "$root/scripts/requirements/test.txt"
  venv=$frameworks_venv install_python_packages "$root/scripts/requirements/frameworks.txt"
}

# The CUDA architectures of this machine's cards, as far as nvcc knows them. Else 75, and 80 for its tensor
# cores, whose PTX runs on any later card.
cuda_architectures() {
  local known card found=()
  if have nvcc && have nvidia-smi; then
    known=$(nvcc --list-gpu-code)
    for card in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -u); do
      grep -qxF "sm_$card" <<<"$known" && found+=("$card")
    done
  fi
  (IFS=';' && echo "${found[*]:-75;80}")
}

# configure PRESET [CMAKE_OPTION...]: sets up build/PRESET for this machine's own GPUs.
configure() {
  local preset=$1
  shift
  # NVIDIA's installer leaves nvcc off the PATH.
  local PATH=$PATH:/usr/local/cuda/bin
  # CI has its own list.
  [[ $preset == ci ]] || set -- "-DCMAKE_CUDA_ARCHITECTURES=$(cuda_architectures)" "$@"
  # The other presets precompile headers, which ccache cannot keep.
  if [[ $preset == ci || $preset == test ]] && have ccache; then
    set -- -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache "$@"
  fi
  (cd "$root" && cmake --preset "$preset" "$@") >&2
}

# build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  say "Building in build/$preset"
  cmake --build "$root/build/$preset" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}" >&2
}

# use_python_package PRESET: lets Python import kpconv from the sources, with the library of build/PRESET.
use_python_package() {
  export PYTHONPATH=$root/adapters/python KPCONV_LIBRARY=$root/build/$1/lib/libkpconv.so
}

# use_only_the_cpu: keeps the tests, and the programs that they start, away from OpenCL's drivers.
use_only_the_cpu() {
  mkdir -p "$root/build/no-opencl"
  export KPCONV_TEST_DEVICES=cpu OCL_ICD_VENDORS=$root/build/no-opencl
  unset OCL_ICD_FILENAMES
}

# run_ctest FOLDER [CTEST_OPTION...]: runs the tests of build/FOLDER.
run_ctest() {
  ctest --test-dir "$root/build/$1" --output-on-failure --no-tests=error --parallel "$(nproc)" "${@:2}"
}

# starts_with WORD...: prints the regular expression.
starts_with() { (IFS='|' && echo "^($*)"); }
