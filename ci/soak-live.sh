#!/usr/bin/env bash
# A server under --keep, while `top`, `metrics` and snapshots read it and `ctl` pauses it. It fails on
# a wrong total, a counter that falls, or growing memory or disk. It runs on the installed ROCm.
#
#   ci/soak-live.sh [ROUNDS]    of a million dispatches each; 100 by default, and at least 10
#
#   HSAPROF_BIN   the hsaprof to test, instead of a release build
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

rounds=${1:-100}
keep_kib=8192
snapshots_kib=16384
most_growth_kib=8192

need_rocm
install_missing_packages
[[ -n ${HSAPROF_BIN:-} ]] || cargo build --release --locked -p hsaprof
hsaprof=${HSAPROF_BIN:-$target_dir/release/hsaprof}
scratch=$(mktemp -d)
out=$scratch/out
declare -A pids early
trap 'kill -KILL "${pids[@]}" 2>/dev/null || true; rm -rf "$scratch"' EXIT

library=$("$hsaprof" lib-dir)
gcc -O2 test-apps/c/server.c -o "$scratch/server" -I "$library/include" -I "${ROCM_PATH:-/usr}/include" \
    -L "$library" -L "${ROCM_PATH:-/usr}/lib" -Wl,-rpath,"$library" -lroctx64 -lhsa-runtime64

coproc server {
    exec "$hsaprof" run --sim -d "$out" --keep "${keep_kib}K" --snapshot-on 'request>300ms' \
        --snapshot-interval 5s --snapshot-size "${snapshots_kib}K" \
        -- "$scratch/server" kernels/objects/gfx90a_DummyKernel.hsaco 2>"$scratch/stderr"
}
pids[launcher]=$!
input=${server[1]}

ask() {
    echo "$1" >&"$input"
    read -r -t 600 _ <&"${server[0]}" || die "the server hangs or has ended: $(cat "$scratch/stderr")"
}
start_top() {
    "$hsaprof" top "$out" --json --interval 2s >/dev/null &
    pids[$1]=$!
}
metric() { awk -v name="$1" 'index($1, name) == 1 { sum += $2 } END { printf "%d", sum }' "$scratch/prom"; }
count() { sed -n "s/^  \"$1\": \([0-9]*\),\$/\1/p" "$scratch/stats.json"; }
peak_kib() { awk '/^VmHWM:/ { print $2 }' "/proc/${pids[$1]}/status"; }
# Files may go while they are listed.
kib_in() { { find "$@" -printf '%s\n' 2>/dev/null || true; } | awk '{ sum += $1 } END { printf "%d", sum / 1024 }'; }

ask ""
pids[program]=$("$hsaprof" ctl "$out" status --json | sed -n 's/.*"pid": \([0-9]*\).*/\1/p')
start_top top
"$hsaprof" metrics "$out" --textfile "$scratch/prom" &
pids[metrics]=$!
# This reader stands still for the whole run.
start_top stopped
sleep 1
kill -STOP "${pids[stopped]}"

calls=0 most_kib=0 most_snapshots_kib=0
for ((round = 1; round <= rounds; round++)); do
    # Every fifth round is paused and resumed while it runs.
    if ((round % 5 == 0)); then
        { "$hsaprof" ctl "$out" pause && "$hsaprof" ctl "$out" resume; } >/dev/null &
        pids[ctl]=$!
    fi
    ask "serve 999 1000"
    ask "serve 1 1000 $((round % 10 == 3 ? 400 : 0))"
    ((round % 5 != 0)) || wait "${pids[ctl]}"
    unset 'pids[ctl]'
    if ((round % 10 == 7)); then
        start_top killed
        "$hsaprof" ctl "$out" snapshot -o "$scratch/saved" --last 1s >/dev/null
        "$hsaprof" stats --json "$scratch/saved" >"$scratch/stats.json" 2>/dev/null
        [[ $(count missing) == 0 && $(count seen) != 0 ]] || die "a snapshot lacks dispatches"
        rm -r "$scratch/saved"
        disown "${pids[killed]}"
        kill -KILL "${pids[killed]}"
        unset 'pids[killed]'
    fi
    if [[ -e $scratch/prom ]]; then
        now=$(metric hsaprof_kernel_calls_total)
        ((now >= calls)) || die "the calls fell from $calls to $now"
        calls=$now
    fi
    kib=$(kib_in "$out" -maxdepth 1 -type f)
    most_kib=$((kib > most_kib ? kib : most_kib))
    kib=$(kib_in "$out/snapshots" -type f -not -path '*/.hsaprof-*')
    most_snapshots_kib=$((kib > most_snapshots_kib ? kib : most_snapshots_kib))
    if ((round == rounds / 2)); then
        for name in program launcher top metrics; do early[$name]=$(peak_kib $name); done
    fi
done

for name in program launcher top metrics; do
    echo "$name: ${early[$name]} KiB at most by half-time, and $(peak_kib $name) KiB by the end"
    (($(peak_kib $name) - early[$name] < most_growth_kib)) || die "the memory of $name grows"
done
exec {input}>&-
wait "${pids[launcher]}" "${pids[top]}"
unset 'pids[launcher]' 'pids[program]' 'pids[top]'
"$hsaprof" stats --json "$out" >"$scratch/stats.json" 2>/dev/null
for ((tries = 0; tries < 100; tries++)); do
    [[ $(metric hsaprof_processes) != 0 ]] || break
    sleep 0.5
done

saved=$(grep -c "was saved because" "$scratch/stderr") || die "no slow request was saved"
echo "$(count seen) dispatches: $(count dispatches) recorded, $(count filtered) in pauses, $(count dropped) dropped"
echo "the capture took at most $most_kib KiB, and $saved snapshots $most_snapshots_kib KiB"
(($(count dispatches) + $(count filtered) == rounds * 1000000)) || die "the totals are wrong"
[[ "$(metric hsaprof_kernel_calls_total) $(metric hsaprof_paused)" == "$(count dispatches) $(count filtered)" ]] ||
    die "the metrics are wrong: $(grep -v _bucket "$scratch/prom")"
((most_kib <= keep_kib && most_snapshots_kib <= snapshots_kib)) || die "the disk use grows"
disown -a
step "The soak passed, in $SECONDS s"
