#!/usr/bin/env bash
# Installs real programs, and runs each under the profiler, on Debian's ROCm over the simulated GPU.
#
#   ci/real-programs.sh [--quick | NAME…]
#
#   HSAPROF_BIN   the hsaprof to test, instead of a release build
#
# Each must give its right result, lose no kernel, and have as many as a tool that only counts
# packets finds in a second run. Each kernel of a HIP program must be tied to its call and its stream,
# and a line of its source that ends with the comment `launches N` must have that many kernels.
# With `launches N in FUNCTION`, they must be in that function too.
# The captures stay in target/real-programs/NAME/out. All of it takes about 12 GB, and --quick 2 GB.
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

all=(cupy fortran hip-python jax llama llama-prefill opencl openmp rccl rccl-4 rocblas triton triton-dot)
quick=(cupy rccl)
sources=$PWD/test-apps/programs

# Each program has a function that installs and builds it in $work, and sets these.
reset() {
    command=()
    environment=()
    # How many simulated GPUs it gets.
    gpus=1
    uses_hip=yes
    # A line of its output, as a regular expression.
    result='^PASS$'
    # The file that has those comments, and the kernels that they count, as a regular expression.
    source_file='' own_kernels=.
    uses_rccl=no
}

# use_root 7|6 PACKAGE…
use_root() {
    rocm=$1
    ci/rocm-root.sh "$rocm" --install "${@:2}"
}

inside() { ci/rocm-root.sh "$rocm" "$@"; }

# use_wheels NAME REQUIREMENT…: installs them for the root's Python, which has no pip of its own.
use_wheels() {
    local version glibc platforms=()
    version=$(inside python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    wheels=$dev_cache/wheels/$1
    environment+=("PYTHONPATH=$wheels")
    shift
    # The list is written last, so an interrupted installation is done again.
    [[ $(cat "$wheels/installed" 2>/dev/null) != "$version $*" ]] || return 0
    step "Installing $* into $wheels"
    for glibc in 2014 _2_{17,27,28}; do platforms+=(--platform "manylinux${glibc}_$(uname -m)"); done
    rm -rf "$wheels"
    "$HSAPROF_PYTHON" -m pip install --quiet --disable-pip-version-check --no-compile \
        --target "$wheels" --python-version "$version" --only-binary=:all: "${platforms[@]}" "$@"
    echo "$version $*" >"$wheels/installed"
}

# use_empty_libraries FILE…: the wheels link ROCm libraries that Debian lacks, or that are large,
# and that these programs never call. Each gets a substitute whose functions all return an error.
use_empty_libraries() {
    local directory=$work/empty library
    mkdir "$directory"
    inside ldd -r "$@" >"$directory/ldd.txt" 2>&1 || true
    {
        sed -n 's/^undefined symbol: \([A-Za-z0-9_]*\).*/\1/p' "$directory/ldd.txt" | sort -u |
            grep -E '^(roc|hip|miopen|nccl|getROCm|rsmi)|^_Z.*(hipblas|rocblas|miopen)' |
            sed 's/.*/int &() { return 1; }/'
        # XLA finds these two with dlsym, and needs them to succeed.
        echo 'int miopenCreateWithStream() { return 0; } int miopenDestroy() { return 0; }'
    } | gcc -w -c -fPIC -xc - -o "$directory/empty.o"
    while read -r library; do
        gcc -shared "$directory/empty.o" "-Wl,-soname,$library" -o "$directory/$library"
    done < <(awk '/=> not found/ { print $1 }' "$directory/ldd.txt" | sort -u)
    environment+=("LD_LIBRARY_PATH=$directory")
}

# compile COMPILER SOURCE OPTION…
compile() {
    inside "$1" -O2 -D__HIP_PLATFORM_AMD__ "$sources/$2" "${@:3}" -o "$work/program"
    command=("$work/program")
}

prepare_cupy() {
    use_root 7 libhipcub-dev librocthrust-dev
    use_wheels cupy cupy-rocm-7-0==14.2.0
    local libraries
    mapfile -t libraries < <(find "$wheels"/cupy* -name '*.so')
    use_empty_libraries "${libraries[@]}"
    environment+=(ROCM_HOME=/usr)
    source_file=$sources/cupy_normalise.py
    command=(python3 "$source_file")
}

# offload COMPILER SOURCE OPTION…: builds a program for OpenMP, without frame pointers.
offload() {
    # libgomp launches two more, as it starts and ends.
    source_file=$sources/$2 own_kernels=_omp_fn
    compile "$@" -g -fomit-frame-pointer -fopenmp -fno-stack-protector -fcf-protection=none \
        -foffload=amdgcn-amdhsa -foffload-options=amdgcn-amdhsa=-march=gfx90a
    uses_hip=no
}

prepare_fortran() {
    use_root 7 gcc-16-offload-amdgcn gfortran-16
    offload gfortran-16 fortran_offload.f90 "-J$work"
}

prepare_hip-python() {
    use_root 7
    use_wheels hip-python hip-python==7.2.2.562.43 numpy
    command=(python3 "$sources/hip_python_module.py")
}

prepare_jax() {
    use_root 7 librccl1 librocblas5
    use_wheels jax {jax,jaxlib,jax-rocm7-plugin,jax-rocm7-pjrt}==0.9.2
    local libraries
    mapfile -t libraries < <(find "$wheels"/jax_{plugins,rocm7_plugin} -name '*.so')
    use_empty_libraries "${libraries[@]}"
    # Autotuning chooses by the host's clock here, so two runs could launch different kernels.
    environment+=(XLA_FLAGS=--xla_gpu_autotune_level=0)
    command=(python3 "$sources/jax_steps.py")
}

# llama_bench PROMPT_TOKENS NEW_TOKENS. Debian builds llama.cpp for ROCm 6 only.
llama_bench() {
    use_root 6 libggml0-backend-hip llama.cpp-tools
    use_wheels gguf gguf
    inside "PYTHONPATH=$wheels" python3 "$sources/llama_model.py" "$work/tiny.gguf"
    command=(llama-bench -m "$work/tiny.gguf" -p "$1" -n "$2" -r 1)
}

prepare_llama() {
    llama_bench 0 32
    result='ROCm .* tg32 '
}

prepare_llama-prefill() {
    llama_bench 32 0
    result='ROCm .* pp32 '
}

prepare_opencl() {
    use_root 6 ocl-icd-opencl-dev rocm-opencl-icd
    compile gcc opencl_squares.c -lOpenCL
    uses_hip=no
}

prepare_openmp() {
    use_root 7 gcc-16-offload-amdgcn
    offload gcc-16 openmp_offload.c
}

prepare_rccl() {
    use_root 7 librccl-dev
    compile g++ rccl_all_reduce.cpp -g -lrccl -lamdhip64
    gpus=2 uses_rccl=yes
    # The GPUs exchange their data through host memory.
    environment+=(NCCL_P2P_DISABLE=1 NCCL_IB_DISABLE=1 NCCL_SOCKET_IFNAME=lo)
    environment+=(RCCL_MSCCL_ENABLE=0 RCCL_MSCCLPP_ENABLE=0)
}

prepare_rccl-4() {
    prepare_rccl
    gpus=4
}

prepare_rocblas() {
    use_root 7 librocblas-dev
    compile g++ rocblas_gemm.cpp -lrocblas -lamdhip64
}

prepare_triton() {
    use_root 7 libpython3-dev
    use_wheels triton triton==3.9.0 numpy
    source_file=$sources/triton_configs.py
    command=(python3 "$source_file")
}

prepare_triton-dot() {
    prepare_triton
    command+=(dot)
    source_file=''
}

# launch LOG HSAPROF_ARGUMENT…: fails unless the program gives its result. What the frameworks
# compile is cached in $work, so that the first run of each program compiles it all.
launch() {
    local log=$work/$1.log
    shift
    if ! inside "${environment[@]}" "HOME=$work" "XDG_CACHE_HOME=$work/cache" \
        timeout --kill-after=5 600 "$hsaprof" "$@" "${command[@]}" >"$log" 2>&1 ||
        ! grep -q -- "$result" "$log"; then
        tail -n 30 "$log"
        die "$name did not give its result: see $log"
    fi
}

# Prints how many kernels have a time, a HIP call, and a stream.
count_kernels() {
    "$hsaprof" query "$work/out" -f csv --sql "
        SELECT sum(duration > 0),
            sum((guid, stack_id) IN
                (SELECT guid, stack_id FROM regions WHERE stack_id != 0 AND name LIKE 'hip%')),
            count(nullif(stream_id, 0))
        FROM kernels" 2>"$work/query.log" | tail -n 1
}

check() {
    local start=$SECONDS packets kernels linked in_stream
    launch profiled run --sim-gpus "$gpus" -r --stacks -d "$work/out" --
    inside gcc -shared -fPIC test-apps/c/count_packets.c -o "$work/count_packets.so"
    launch counted sim --gpus "$gpus" -- \
        env "HSA_TOOLS_LIB=$work/count_packets.so" "PACKET_COUNT_FILE=$work/packets"
    packets=$(awk '{ sum += $1 } END { print sum }' "$work/packets")
    IFS=, read -r kernels linked in_stream < <(count_kernels) || die "$(cat "$work/query.log")"
    [[ $uses_hip == yes ]] || linked=- in_stream=-
    row "$name" "$rocm" "$packets" "$kernels" "$linked" "$in_stream" $((SECONDS - start))

    "$HSAPROF_PYTHON" "$sources/check_stats.py" "$hsaprof" "$work/out" \
        "$source_file" "$own_kernels" "$uses_rccl" "$gpus" ||
        die "$name: see hsaprof stats $work/out"
    ((packets > 0 && kernels == packets)) || die "$name: $kernels kernels, for $packets packets"
    if [[ $uses_hip == yes ]]; then
        ((linked == kernels)) || die "$name: only $linked of $kernels kernels have their HIP call"
        ((in_stream == kernels)) || die "$name: only $in_stream of $kernels kernels have a stream"
    fi
}

row() { printf '%-14s %4s %8s %8s %10s %12s %8s\n' "$@" >>"$results/table"; }

case ${1:-} in
'') names=("${all[@]}") ;;
--quick) names=("${quick[@]}") ;;
*) names=("$@") ;;
esac
for name in "${names[@]}"; do
    have "prepare_$name" || die "there is no program $name. Use --quick, or some of: ${all[*]}"
done
has_rocm_root 7 "the real programs" || exit 0
need gcc gcc
need_python
install_missing_packages
install_python_packages
build_hsaprof
hsaprof=$(realpath "$hsaprof")
results=$(realpath --canonicalize-missing "$target_dir/real-programs")
mkdir -p "$results"
rm -f "$results/table"
row Program ROCm Packets Kernels 'With call' 'With stream' Seconds

failed=()
for name in "${names[@]}"; do
    step "$name"
    work=$results/$name
    rm -rf "$work"
    mkdir "$work"
    # One failure must not hide the others. In a condition, the subshell would not stop at errors.
    set +e
    (
        set -e
        reset
        "prepare_$name"
        check
    )
    status=$?
    set -e
    ((status == 0)) || failed+=("$name")
done
echo
cat "$results/table"
((${#failed[@]} == 0)) || die "these failed: ${failed[*]}"
