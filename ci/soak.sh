#!/usr/bin/env bash
# What takes too long for CI: ten million dispatches, then a thousand runs of the hazard programs.
# They run on the installed ROCm, and on ROCm 7.
#
#   ci/soak.sh [DISPATCHES [RUNS]]
#
#   HSAPROF_ROCM_63   a prefix that holds ROCm 6.3.3, which then gets its share of the runs
#   HSAPROF_BIN       the hsaprof to test, with `hazard` beside it, instead of a release build
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

dispatches=${1:-10000000}
runs=${2:-1000}
most_library_kib=$((32 * 1024))
# Under a byte per dispatch. Pools of a fixed size take a few MiB more to fill.
most_growth_kib=8192

# Exit status, dispatches seen, recorded (`-` where that varies), and the hazard.
hazards=(
    "0 3 3 barriers"
    "0 20000 20000 batches"
    "0 2000 2000 cooperative"
    "0 5000 5000 direct"
    "0 5000 5000 direct mixed"
    "0 20000 20000 direct two 64"
    "0 20000 20000 flood cas"
    "0 20000 20000 flood deep"
    "0 20000 20000 flood four-threads"
    "0 5000 5000 fork exec"
    "0 5000 5000 fork exit"
    "0 5000 5000 fork sigkill"
    "0 189 189 full-ring 64"
    "0 4 4 gpus"
    "0 20000 20000 long-kernel"
    "0 12000 12000 queue-churn"
    "0 30 30 reinit"
    "0 600 600 reload 8"
    "0 500 - runs exit-at-once"
    "0 5000 5000 runs unordered"
    "0 6 6 side-by-side behind-a-waiter"
    "0 93 93 side-by-side crowd"
    "0 12 12 side-by-side shared-signal"
    "0 6 6 side-by-side signal-then-releaser"
    "0 3000 3000 signals distinct"
    "0 100 100 signals shared"
    "7 301 300 die exit"
    "7 301 300 die _exit"
    "134 301 - die abort-with-handler"
    "134 301 - die bad-address"
    "137 301 300 die sigkill-after-100-ms"
    "143 301 - die sigterm"
    "7 - - exit-in-handler"
)

# count KEY: a number at the top level of `stats --json`.
count() { sed -n "s/^  \"$1\": \([0-9]*\),\$/\1/p" "$scratch/stats.json"; }

# on_runtime COMMAND…: runs it on the ROCm that $runtime names.
on_runtime() {
    case $runtime in
    installed) "$@" ;;
    6.3) LD_LIBRARY_PATH=$HSAPROF_ROCM_63/lib "$@" ;;
    7) ci/rocm-root.sh 7 "$@" ;;
    esac
}

# profile ARGUMENTS…: runs a hazard on that runtime, with any library that $preload names.
profile() {
    rm -rf "$scratch/out"
    local status=0
    on_runtime timeout --kill-after=5 "$time_limit" env ${preload:+"LD_PRELOAD=$preload"} \
        "$hsaprof" run --sim-gpus 4 -d "$scratch/out" -- "$hazard" "$@" \
        >"$scratch/stdout" 2>"$scratch/stderr" || status=$?
    "$hsaprof" stats --json "$scratch/out" >"$scratch/stats.json" 2>/dev/null || true
    return "$status"
}

# Sets the peak memory in KiB of the program, early and at its end, and of the launcher.
flood() {
    preload=$scratch/peak_memory.so profile soak "$1" || die "$(cat "$scratch/stderr")"
    [[ "$(count seen) $(count dispatches)" == "$1 $1" ]] || die "$(cat "$scratch/stderr")"
    { read -r early && read -r late; } <"$scratch/stdout"
    launcher=$(awk '/^VmHWM:/ { peak = $2 } END { print peak }' "$scratch/stderr")
}

soak() {
    local time_limit=1800 early late launcher small_launcher plain start
    plain=$(on_runtime "$hsaprof" sim --gpus 4 -- "$hazard" soak 800000 | tail -1)
    flood 800000
    small_launcher=$launcher start=$SECONDS
    flood "$dispatches"
    echo "$dispatches of $dispatches recorded in $((SECONDS - start)) s," \
        "in a capture of $(du -k --apparent-size "$scratch"/out/*.hsaprof | cut -f1) KiB"
    echo "the profiler adds $((early - plain)) KiB after a tenth, and $((late - plain)) KiB at the end"
    echo "the launcher takes $small_launcher KiB for 800000 dispatches, and $launcher KiB for these"
    ((late - plain < most_library_kib)) || die "the library takes too much memory"
    ((late - early < most_growth_kib)) || die "the library's memory grows"
    ((launcher - small_launcher < most_growth_kib)) || die "the launcher's memory grows"
}

repeat_hazards() {
    local time_limit=60 failures=0 run status seen recorded words found
    for ((run = 0; run < runs; run++)); do
        runtime=${runtimes[run / ${#hazards[@]} % ${#runtimes[@]}]}
        read -r status seen recorded words <<<"${hazards[run % ${#hazards[@]}]}"
        found=0
        # shellcheck disable=SC2086 # They are several arguments.
        profile $words 2>/dev/null || found=$?
        # One that ends in mid-submit may lose that dispatch.
        if [[ $found != "$status" || ($seen != - && $(count seen) != "$seen") ||
            ($recorded != - && $(count dispatches) != "$recorded") ||
            ($seen != - && $(count missing) != 0) ||
            ($seen != - && $(count dropped) != 0) ]]; then
            echo "run $run, hazard $words, on ROCm ($runtime): status $found"
            cat "$scratch/stderr"
            failures=$((failures + 1))
        fi
    done
    echo "$failures of $runs runs failed"
    ((failures == 0))
}

need_rocm
install_missing_packages
[[ -n ${HSAPROF_BIN:-} ]] ||
    cargo build --release --locked -p hsaprof -p hsaprof-test-apps --bin hsaprof --bin hazard
hsaprof=${HSAPROF_BIN:-$target_dir/release/hsaprof}
hazard=$(dirname "$hsaprof")/hazard
runtimes=(installed ${HSAPROF_ROCM_63:+6.3})
if has_rocm_root 7 "the soak on ROCm 7"; then runtimes+=(7); fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
gcc -shared -fPIC test-apps/c/peak_memory.c -o "$scratch/peak_memory.so"
ulimit -c 0

for runtime in "${runtimes[@]}"; do
    step "$dispatches dispatches on ROCm ($runtime)"
    soak
done
step "$runs runs of the hazard programs"
repeat_hazards
step "The soak passed, in $SECONDS s"
