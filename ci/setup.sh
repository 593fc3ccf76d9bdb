# shellcheck shell=bash
# The set-up that the scripts here share. They source it from the repository's root.

target_dir=${CARGO_TARGET_DIR:-target}
# What the scripts install for themselves. No other program sees it.
# shellcheck disable=SC2034 # The scripts that source this file read it.
dev_cache=${XDG_CACHE_HOME:-$HOME/.cache}/hsaprof-dev
missing_packages=()

step() { printf '\n== %s\n' "$*"; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# skip WHAT WHY
skip() {
    [[ ${HSAPROF_NO_SKIP:-} != 1 ]] || die "HSAPROF_NO_SKIP=1 forbids skipping $1: $2"
    printf 'SKIPPED: %s: %s\n' "$1" "$2" >&2
}

have() { command -v "$1" >/dev/null; }

# need COMMAND_OR_FILE PACKAGE: notes the Debian package, unless what it provides is there.
need() {
    [[ $1 == /* && -e $1 ]] || have "$1" || missing_packages+=("$2")
}

install_missing_packages() {
    ((${#missing_packages[@]})) || return 0
    local packages=${missing_packages[*]} as_root=()
    have apt-get || die "there is no apt-get. Install what Debian calls: $packages"
    if ((EUID != 0)); then
        have sudo || die "there is no sudo. As root, run: apt-get install $packages"
        as_root=(sudo)
    fi
    step "Installing $packages"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    # One unreachable source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends "${missing_packages[@]}" >/dev/null ||
        die "the installation failed. As root, run: apt-get install $packages"
    missing_packages=()
}

# Prints the root of a ROCm that is not the distribution's, if there is one.
existing_rocm() {
    local root roots=()
    mapfile -t roots < <(compgen -G '/opt/rocm-*' | sort --version-sort --reverse)
    roots=("${ROCM_PATH:-}" /opt/rocm "${roots[@]}")
    if have hipcc; then
        roots+=("$(dirname "$(dirname "$(realpath "$(command -v hipcc)")")")")
    fi
    for root in "${roots[@]}"; do
        if [[ -n $root && $root != /usr && -e $root/lib/libhsa-runtime64.so.1 ]]; then
            echo "$root"
            return
        fi
    done
}

# Chooses a ROCm and sets HIPCC. With an existing one it also sets ROCM_PATH and LD_LIBRARY_PATH;
# otherwise it notes Debian's packages, and leaves ROCM_PATH unset.
need_rocm() {
    have cargo || die "there is no cargo. Install Rust, or add ~/.cargo/bin to PATH"
    need g++ g++
    local root
    root=$(existing_rocm)
    if [[ -n ${ROCM_PATH:-} && $ROCM_PATH != /usr && $ROCM_PATH != "$root" ]]; then
        die "ROCM_PATH is $ROCM_PATH, which has no lib/libhsa-runtime64.so.1. Correct or unset it"
    fi
    if [[ -n $root ]]; then
        [[ -x $root/bin/hipcc ]] ||
            die "the ROCm in $root has no bin/hipcc. Add its HIP compiler, from AMD's hip-dev"
        export ROCM_PATH=$root HIPCC=$root/bin/hipcc
        export LD_LIBRARY_PATH=$root/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    else
        unset ROCM_PATH
        export HIPCC=hipcc
        # This package brings the HSA runtime, HIP, their headers and the device libraries.
        need hipcc hipcc
    fi
}

need_python() {
    python3 -c 'import ensurepip' &>/dev/null || missing_packages+=(python3-venv)
}

# Sets HSAPROF_PYTHON to a Python that has ci/requirements.txt, in a private virtual environment.
install_python_packages() {
    [[ -z ${HSAPROF_PYTHON:-} ]] || return 0
    local venv=$dev_cache/python
    # The copy of the list is made last, so an interrupted installation is done again.
    if ! cmp -s ci/requirements.txt "$venv/requirements.txt" || [[ ! -x $venv/bin/python ]]; then
        step "Installing ci/requirements.txt into $venv"
        python3 -m venv --clear "$venv"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r ci/requirements.txt
        cp ci/requirements.txt "$venv/"
    fi
    export HSAPROF_PYTHON=$venv/bin/python
}

# has_rocm_root 7|6 WHAT: sets up that root and prints its version, or else skips WHAT.
has_rocm_root() {
    local version status=0
    version=$(ci/rocm-root.sh "$1") || status=$?
    case $status in
    0) echo "Debian's $version is in $dev_cache/root-$1" ;;
    77) skip "$2" "this machine cannot have a root for ROCm $1" ;;
    *) die "the root for ROCm $1 could not be set up" ;;
    esac
    return "$status"
}

# Sets `hsaprof` to the command, which is built unless HSAPROF_BIN names it.
build_hsaprof() {
    [[ -n ${HSAPROF_BIN:-} ]] || cargo build --release --locked -p hsaprof
    # shellcheck disable=SC2034 # The scripts that source this file read it.
    hsaprof=${HSAPROF_BIN:-$target_dir/release/hsaprof}
}
