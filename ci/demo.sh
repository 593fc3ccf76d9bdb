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

# Without optimisation, which takes most of a release build's time. Both commands name the same
# packages, so that the command and the files that it carries share every dependency.
build_quickly() {
    local build=(cargo build --locked --profile demo)
    build+=(--package=hsaprof{,-tool,-sim,-sim-aqlprofile,-test-apps,-tables})
    "${build[@]}" --lib --bin probe --bin stand-intercept-test
    HSAPROF_EMBED_FROM=$(dirname "$hsaprof") "${build[@]}" --bin hsaprof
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
hsaprof=$(realpath --canonicalize-missing "${HSAPROF_BIN:-$target_dir/demo/hsaprof}")
[[ -n ${HSAPROF_BIN:-} ]] || build_quickly
work=$target_dir/demo-run
rm -rf "$work"
mkdir -p "$work"
libraries=$("$hsaprof" lib-dir)
cp docs/solver.hip "$work"
cd "$work"
"$HIPCC" -O2 -g "${arch[@]}" -I "$libraries/include" solver.hip -o solver \
    -L "$libraries" -Wl,-rpath,"$libraries" -lroctx64 ||
    die "hipcc failed. If this ROCm is older than the GPU, install a newer one or pass --sim"

step "The intercept test and the other hardware checks, on $gpu"
if ! "$hsaprof" selftest "${sim[@]}" -o selftest.json >selftest.txt 2>&1; then
    cat selftest.txt
    die "a check failed"
fi
grep ' passed, ' selftest.txt

step "Profiling docs/solver.hip, on $gpu"
"$hsaprof" run "${sim[@]}" --marker-trace --stacks -d out -- ./solver
"$hsaprof" report out -o report.html 2>/dev/null

step "Done in $SECONDS s"
echo "Open $PWD/report.html in a browser, then follow docs/getting-started.md."
