#!/usr/bin/env bash
# Installs what is missing, builds hsaprof, runs the intercept test and profiles a HIP program.
# It uses a real GPU where there is one, and otherwise, or with --sim, the simulated GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

# Prints why the demo cannot use a real GPU, or nothing if it can.
why_no_gpu() {
    if [[ ! -e /dev/kfd ]] ||
        ! grep -qs '^simd_count [1-9]' /sys/class/kfd/kfd/topology/nodes/*/properties; then
        echo "this machine has no AMD GPU"
    elif [[ ! -r /dev/kfd || ! -w /dev/kfd ]]; then
        echo "this user may not open /dev/kfd; join the group $(stat -c %G /dev/kfd) to use the GPU"
    fi
}

show() {
    printf '$ %s\n' "$*"
    "$@"
}

case $* in
"") reason=$(why_no_gpu) ;;
--sim) reason="--sim asks for it" ;;
*) die "usage: ci/demo.sh [--sim]" ;;
esac
if [[ -n $reason ]]; then
    gpu="the simulated GPU" sim=(--sim) arch=(--offload-arch=gfx90a)
else
    # Without a target, hipcc builds for the GPUs that it finds.
    gpu="a real GPU" sim=() arch=()
fi

need_rocm
install_missing_packages

step "Using $gpu${reason:+ ($reason)} and the ROCm in ${ROCM_PATH:-/usr}"
build_hsaprof
work=$target_dir/demo
rm -rf "$work"
mkdir -p "$work"
"$HIPCC" -O2 -fPIC "${arch[@]}" -c test-apps/hip/demo.hip -o "$work/demo.o" ||
    die "hipcc failed. If this ROCm is older than the GPU, install a newer one or pass --sim"
g++ "$work/demo.o" -o "$work/demo" ${ROCM_PATH:+"-L$ROCM_PATH/lib"} -lamdhip64

step "The intercept test and the other hardware checks, on $gpu"
show "$hsaprof" selftest "${sim[@]}" -o "$work/selftest.json"

step "Profiling test-apps/hip/demo.hip, on $gpu"
show "$hsaprof" run "${sim[@]}" -f lines -d "$work/out" -- "$work/demo"

step "One line per dispatch, with time(dispatch,begin,end,complete) in nanoseconds"
show grep '^dispatch\[' "$work"/out/*_results.txt

step "Time per kernel, on $gpu"
show "$hsaprof" stats "$work/out"
