#!/usr/bin/env bash
# Installs what is missing, then runs every check and test, the demo, and two real programs.
#
#   HSAPROF_ROCM_63       a prefix that holds ROCm 6.3.3, instead of the one that micromamba makes here
#   HSAPROF_PYTHON        a Python that has ci/requirements.txt, instead of the one that is made here
#   HSAPROF_NODE_MODULES  a node_modules that has ci/package.json, instead of the one made here
#   HSAPROF_NO_SKIP       1 turns whatever would be skipped into a failure, but for the next
#   HSAPROF_NEED_SHARED   1 fails the tests that read ../shared where it is absent, instead of skipping them
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

llvm=/usr/lib/llvm-19

need_tools() {
    need shellcheck shellcheck
    need sqlite3 sqlite3
    need node nodejs
    need mpirun openmpi-bin
    need mpicc libopenmpi-dev
    need npm npm
    need chromium chromium
    need tmux tmux
    need promtool prometheus
    need go golang-go
    need /usr/share/perl5/Devel/NYTProf/flamegraph.pl libdevel-nytprof-perl
    need_python
    need clang-19 clang-19
    need ld.lld-19 lld-19
    need llvm-objdump-19 llvm-19
    need "$llvm/lib/libclang.so" libclang-19-dev
    # Debian's libraries would bring Debian's ROCm with them.
    if [[ -z ${ROCM_PATH:-} ]]; then
        need /usr/include/rocprim/rocprim.hpp librocprim-dev
        need /usr/include/rocrand/rocrand.h librocrand-dev
    fi
}

install_rust_components() {
    if ! cargo fmt --version &>/dev/null || ! cargo clippy --version &>/dev/null; then
        rustup component add rustfmt clippy || die "install Rust's rustfmt and clippy"
    fi
}

has_rocm_63() {
    [[ -e $1/lib/libhsa-runtime64.so.1 && -e $1/lib/libamdhip64.so.6 && -e $1/include/hsa/hsa.h ]]
}

# Sets HSAPROF_ROCM_63 to the tests' second runtime, if it can be had. That is a private prefix,
# which no other program sees.
install_rocm_63() {
    local prefix=$dev_cache/rocm-6.3.3
    if [[ -n ${HSAPROF_ROCM_63:-} ]]; then
        has_rocm_63 "$HSAPROF_ROCM_63" ||
            die "HSAPROF_ROCM_63 is $HSAPROF_ROCM_63, which lacks ROCm 6.3's ROCr or HIP"
        return
    fi
    if ! has_rocm_63 "$prefix"; then
        if ! have micromamba; then
            skip "the tests on ROCm 6.3.3" "install micromamba, or set HSAPROF_ROCM_63"
            return
        fi
        step "Installing ROCm 6.3.3 into $prefix"
        # An interrupted installation may have left a part.
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
            rocr-runtime=6.3.3 hip-runtime-amd=6.3.3
    fi
    export HSAPROF_ROCM_63=$prefix
}

# Each release of CPython whose frames are read. The system's libraries serve for what tests import.
install_cpythons() {
    local version prefix
    for version in 3.10 3.11 3.12 3.13 3.14; do
        prefix=$dev_cache/python-$version
        [[ ! -x $prefix/bin/python ]] || continue
        if ! have micromamba; then
            skip "the tests of Python $version" "install micromamba"
            continue
        fi
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
            --no-deps "python=$version"
    done
}

# Sets HSAPROF_NODE_MODULES to a private directory that has the packages of ci/package.json.
install_node_packages() {
    [[ -z ${HSAPROF_NODE_MODULES:-} ]] || return 0
    local prefix=$dev_cache/node
    # The copy of the lock is made last, so an interrupted installation is done again.
    if ! cmp -s ci/package-lock.json "$prefix/node_modules/installed.json"; then
        step "Installing ci/package.json into $prefix"
        mkdir -p "$prefix"
        cp ci/package.json ci/package-lock.json "$prefix/"
        (cd "$prefix" && npm ci --silent --ignore-scripts --no-audit --no-fund)
        cp ci/package-lock.json "$prefix/node_modules/installed.json"
    fi
    export HSAPROF_NODE_MODULES=$prefix/node_modules
}

check_bindings() {
    if [[ -z ${HSAPROF_ROCM_63:-} ]]; then
        skip "the bindings check" "it needs the headers of ROCm 6.3.3"
        return
    fi
    # Another ROCm's libraries on the path could include another LLVM.
    env -u LD_LIBRARY_PATH LIBCLANG_PATH="$llvm/lib" CLANG_PATH="$llvm/bin/clang" \
        cargo run --quiet --locked --profile ci -p hsa-sys --features regenerate --example regenerate \
        -- "$HSAPROF_ROCM_63/include" >"$scratch/bindings.rs"
    diff -u hsa-sys/src/bindings.rs "$scratch/bindings.rs" ||
        die "hsa-sys/src/bindings.rs is stale: see hsa-sys/examples/regenerate.rs"
}

check_code_objects() {
    CLANG=clang-19 kernels/build.sh "$scratch/objects"
    diff -r kernels/objects "$scratch/objects" ||
        die "kernels/objects is stale: run kernels/build.sh, with Debian 12's clang-19"
}

check_scripts() {
    find . \( -name .git -o -name target \) -prune -o -name '*.sh' \
        -exec shellcheck --external-sources .ci/run {} +
}

check_workflows() {
    "$HSAPROF_PYTHON" -m check_jsonschema --quiet --builtin-schema vendor.gitlab-ci \
        --data-transform gitlab-ci ci/templates/gitlab-ci.yml
    local prefix=$dev_cache/actionlint
    local PATH=$PATH:$prefix/bin
    if ! have actionlint; then
        if ! have micromamba; then
            skip "actionlint" "install it, or micromamba"
            return
        fi
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
            actionlint=1.7.12
    fi
    actionlint -config-file ci/templates/actionlint.yaml \
        ci/templates/github-actions.yml .github/workflows/*.yml
}

check_javascript() {
    "$HSAPROF_NODE_MODULES/.bin/biome" ci --error-on-warnings
    "$HSAPROF_NODE_MODULES/.bin/tsc" --project crates/render/src/html/page
}

# `cargo install --git URL` needs no package name only while it can see just one with binaries.
check_installable() {
    cargo metadata --no-deps --format-version 1 --locked | "$HSAPROF_PYTHON" -c '
import json, os, sys
names = [
    package["name"] for package in json.load(sys.stdin)["packages"]
    if not os.path.basename(os.path.dirname(package["manifest_path"])).startswith(".")
    and any("bin" in target["kind"] for target in package["targets"])
]
sys.exit(None if names == ["hsaprof"] else f"only hsaprof may have binaries, but these do: {names}")'
}

check_python() {
    "$HSAPROF_PYTHON" -m ruff check --quiet --no-cache
    "$HSAPROF_PYTHON" -m ruff format --quiet --no-cache --check --exclude '*.md'
    "$HSAPROF_PYTHON" -m mypy --strict --no-error-summary --cache-dir /dev/null python/hsaprof
}

need_rocm
need_tools
install_missing_packages
install_rust_components
install_rocm_63
install_cpythons
has_rocm_root 7 "the tests on ROCm 7" || true
install_python_packages
install_node_packages

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step "rustfmt"
cargo fmt --all --check
step "shellcheck"
check_scripts
step "The workflows and their templates"
check_workflows
step "One package to install"
check_installable
step "ruff and mypy"
check_python
step "biome and tsc"
check_javascript
step "The committed code objects"
check_code_objects
step "The committed bindings"
check_bindings
step "clippy"
# In the tests' profile, so that macros and build scripts are built once.
cargo clippy --workspace --profile ci --all-targets --all-features --locked -- -D warnings
step "Tests"
# The command that cargo builds for the tests also serves the end-to-end tests and the demo.
HSAPROF_BIN=$(realpath --canonicalize-missing "$target_dir/ci/hsaprof")
# Its embedded libraries are release builds, exactly as they are shipped.
# `cargo test` makes no shared library. With these targets, the two builds share everything else.
cargo build --workspace --lib --tests --profile ci --locked
HSAPROF_DEBUG_LIBRARY=$(realpath --canonicalize-missing "$target_dir/ci/libhsaprof.so")
export HSAPROF_BIN HSAPROF_DEBUG_LIBRARY
# Many tests spend their time waiting.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$((2 * $(nproc)))}
cargo test --workspace --profile ci --locked --no-fail-fast
ci/demo.sh
ci/real-programs.sh --quick
step "Everything passed, in $SECONDS s"
