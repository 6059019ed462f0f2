# The stages of .ci/run. Each runs in the project's root, with an empty folder in $scratch.
#
# Compiling is most of the cost, so each of the four builds serves several ends:
#   build/       g++, warnings as errors; also what Oclgrind, install and package use
#   build-asan/  clang, warnings as errors, ASan and UBSan, the fuzzers
#   build-tsan/  ThreadSanitizer, the CUDA toolkit hidden
#   fetch        the library alone: shared, unoptimised, no precompiled header to hide an omission
# The last two compile only the baseline CPU routines: that is quicker, and nothing else runs them.

stages=(test format python includes docs oclgrind metal install package fetch asan tsan tidy)
# Each of these is one more build, and downloads a toolchain.
by_name_only=(macos arm64)

build=build
strict='-DHEADROOM_WERROR=ON -DHEADROOM_BUILD_BENCH=ON'
jobs=$(nproc)
export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=$jobs CTEST_PARALLEL_LEVEL=$jobs

# GoogleTest filters for the stages that are too slow for the whole suite.
oclgrind_sample='*InTinyChunks:*CarriesItsScale*:Aliasing.ALazy*:EmptyAxes.*:Floats.*:Views.*'
oclgrind_sample+=':Integers.*:Reductions.Take*:Reductions.Variance*:*TransposeNarrow*'
oclgrind_sample+=':LargeIndexing.CountsAny*:LargeIndexing.Selects*:RowStatistics.Keep*'
oclgrind_sample+=':NarrowRows.AreReduced*:NarrowRows.AreWritten*:Scans.StartAfresh*:-*TheMostAxes*'
pocl_sample='Aliasing.*:Buffers.*:Devices.*:Errors.*:Laziness.*:Npy.*:Threads.*'
pocl_sample+=':Recording.*:Spilling.*'
thread_sample='*Thread*:Accuracy.*:Buffers.*:Laziness.*:Npy.*:RandomGraphs.*'
thread_sample+=':Replay.*:Recording.*:Spilling.*:Streaming.*'

die() {
  echo "$*" >&2
  exit 1
}

# The project's files that match the patterns, committed or not.
files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

need_build() { make --silent test-programs CMAKE_ARGS="$strict"; }

# Runs a GoogleTest command. A filter that matches no test would otherwise pass.
run_sample() {
  "$@" --gtest_brief=1 >"$scratch/output" || { tail -n 200 "$scratch/output" && false; }
  grep -E '^\[  PASSED  \] [1-9]' "$scratch/output" || die "No test ran: $*"
}

# Runs a command where CMake finds no CUDA toolkit, and the library no NVRTC.
without_cuda() {
  env -u CUDA_PATH -u CUDACXX -u LIBRARY_PATH CUDA_HOME=/nonexistent "$@"
}

# Builds and runs a user's project, in the folder given, with the CMake arguments that follow.
consume_with_cmake() {
  cmake -S tests/package -B "$@" --log-level=WARNING
  cmake --build "$1"
  HEADROOM_CACHE_DIR=$scratch/cache "$1/consumer"
}

stage_test() {
  make test CMAKE_ARGS="$strict"
  HEADROOM_CACHE_DIR=$scratch make --silent demo
}

stage_format() {
  files '*.[ch]pp' '*.cu' | xargs -0 clang-format-19 --dry-run --Werror
}

stage_python() {
  .venv/bin/ruff check
  .venv/bin/ruff format --check
  .venv/bin/mypy
}

stage_includes() {
  .venv/bin/python scripts/check_includes.py
  # Each public header compiles alone.
  files 'include/*.hpp' |
    xargs -0 -n 1 -P "$jobs" clang++-19 -std=c++20 -fsyntax-only -Iinclude -xc++-header
}

stage_docs() {
  .venv/bin/python scripts/check_docs.py
  make --silent reference
}

# Oclgrind simulates an OpenCL device, and sees the overruns and races that PoCL lets pass.
stage_oclgrind() {
  need_build
  # It is the loader's only driver. The `oclgrind` command would not do: it works by LD_PRELOAD,
  # which a driver loaded at run time passes by.
  mkdir "$scratch/vendors"
  dpkg -L oclgrind | grep 'liboclgrind-rt-icd\.so$' >"$scratch/vendors/oclgrind.icd"
  export OCL_ICD_VENDORS=$scratch/vendors HEADROOM_DEVICE=opencl HEADROOM_CACHE_DIR=$scratch/cache
  export OCLGRIND_DATA_RACES=1 OCLGRIND_INST_COUNTS=1 OCLGRIND_LOG=$scratch/log
  export OCLGRIND_BUILD_OPTIONS=-cl-opt-disable # Its optimiser emits calls that it cannot run.
  run_sample "$build/tests/suite_tests" --gtest_filter="$oclgrind_sample"

  # Oclgrind itself prints these lines. It exits with 0 whatever it finds, so its log decides.
  local launches
  launches=$(grep -c '^Instructions executed for kernel' "$scratch/output") ||
    die "No kernel ran on Oclgrind"
  [[ -f $OCLGRIND_LOG && ! -s $OCLGRIND_LOG ]] || die "$(head -n 100 "$OCLGRIND_LOG")"
  echo "Oclgrind found nothing in $launches launches"
}

# The common suite on a simulated Metal. The stage `test` has run the rest of that label.
stage_metal() {
  need_build
  ctest --test-dir "$build" --output-on-failure --no-tests=error -L metal -L slow
}

stage_macos() { scripts/cross.sh macos; }

stage_arm64() { scripts/cross.sh arm64; }

stage_install() {
  need_build
  cmake --install "$build" --prefix "$scratch/first" >/dev/null
  local prefix=$scratch/moved
  mv "$scratch/first" "$prefix"
  "$prefix/bin/headroom" --version
  consume_with_cmake "$scratch/consumer" -DCMAKE_PREFIX_PATH="$prefix"

  local flags
  flags=$(PKG_CONFIG_PATH=$(find "$prefix" -name pkgconfig) pkg-config --cflags --libs headroom)
  # shellcheck disable=SC2086 # The flags are several words.
  g++ -std=c++20 tests/package/consumer.cpp $flags -o "$scratch/by-pkg-config"
  HEADROOM_CACHE_DIR=$scratch/cache "$scratch/by-pkg-config"
}

stage_package() {
  need_build
  cpack --config "$build/CPackConfig.cmake" -B "$scratch"

  mkdir "$scratch/tgz"
  tar -xf "$scratch"/headroom-*.tar.gz -C "$scratch/tgz" --strip-components=1
  "$scratch/tgz/bin/headroom" --version
  consume_with_cmake "$scratch/from-tgz" -DCMAKE_PREFIX_PATH="$scratch/tgz"

  local depends
  depends=$(dpkg-deb --field "$scratch"/headroom_*.deb Depends)
  echo "Depends: $depends"
  [[ $depends == *libstdc++6* && $depends == *libsleef-dev* ]] || die "A dependency is missing"
  [[ ! $depends =~ cuda|nvidia|nvrtc|opencl ]] || die "Drivers must stay optional"
  apt-get install --simulate -qq "$scratch"/headroom_*.deb
  dpkg-deb --extract "$scratch"/headroom_*.deb "$scratch/deb"
  "$scratch/deb/usr/bin/headroom" --version
  consume_with_cmake "$scratch/from-deb" -DCMAKE_PREFIX_PATH="$scratch/deb/usr"
}

# This clones the last commit, so it sees no uncommitted change.
stage_fetch() {
  CXX=clang++-19 consume_with_cmake "$scratch/consumer" \
    -DGIT_URL="file://$PWD" -DGIT_TAG="$(git rev-parse HEAD)" \
    -DBUILD_SHARED_LIBS=ON -DCMAKE_CXX_FLAGS='-O0 -DHWY_COMPILE_ONLY_STATIC'
}

stage_asan() {
  export HEADROOM_TEST_SCALE=0.3
  cmake --preset asan --log-level=WARNING
  cmake --build --preset asan
  ctest --preset asan --label-regex '^(cpu|unit|drivers|fuzz)$' --exclude-regex '^distributions\.fit'
  ctest --preset asan --tests-regex '^drivers\.opencl'
  GTEST_FILTER=$pocl_sample ctest --preset asan --tests-regex '^suite_tests\.opencl'
}

stage_tsan() {
  export HEADROOM_TEST_SCALE=0.1
  without_cuda cmake --preset tsan --log-level=WARNING \
    -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
  without_cuda cmake --build --preset tsan --target suite_tests unit_tests
  # Some machines keep the toolkit's headers where every compiler finds them.
  ninja -C build-tsan -t deps >"$scratch/headers"
  if grep -E '/(cuda|nvrtc)\.h$' "$scratch/headers"; then die "The build needs the CUDA toolkit"; fi
  without_cuda ctest --preset tsan --tests-regex '^unit_tests'
  GTEST_FILTER=$thread_sample without_cuda ctest --preset tsan --tests-regex '^suite_tests'
}

stage_tidy() {
  cmake --preset tidy --log-level=WARNING
  ninja -C build-tidy -t targets all | grep -o '^[^:]*\.pch' | xargs ninja -C build-tidy
  run-clang-tidy-22 -p build-tidy -j "$jobs" -quiet '\.cpp$'
  clang-tidy-22 --quiet tests/package/consumer.cpp -- -std=c++20 -Iinclude
}
