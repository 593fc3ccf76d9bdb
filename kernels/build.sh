#!/bin/sh
# Builds the code objects <arch>_<source>.hsaco from the sources beside this script.
#
#   build.sh               the committed set, into objects/
#   build.sh DIR           the committed set, into DIR
#   build.sh DIR ARCH...   the kernels of `hsaprof selftest` for those GPUs, into DIR
#
# CLANG names the compiler. The committed set comes from Debian's clang-19 and lld-19.
set -eu

sources=$(cd "$(dirname "$0")" && pwd)
clang=${CLANG:-clang-19}
output=${1:-$sources/objects}
[ $# -eq 0 ] || shift

if ! command -v "$clang" >/dev/null; then
    echo "$0: $clang is missing: install clang-19 and lld-19," \
        "or set CLANG to ROCm's, such as /opt/rocm/llvm/bin/clang" >&2
    exit 1
fi

# Version 4 is the newest that ROCm 5.2 loads. A bare -mcpu leaves xnack and sramecc at "any", so
# one object serves a GPU in every mode.
compile() {
    "$clang" -x cl -cl-std=CL2.0 -O2 -Wall -Werror -fno-ident -nogpulib \
        -target amdgcn-amd-amdhsa -mcpu="$1" -mcode-object-version=4 \
        -o "$output/$1_$2.hsaco" - <"$sources/$2.cl"
    chmod -x "$output/$1_$2.hsaco"
}

mkdir -p "$output"
if [ $# -eq 0 ]; then
    compile gfx90a hazards
    compile gfx90a counted
    set -- gfx906 gfx908 gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1151 gfx1200 gfx1201
fi
for arch; do
    compile "$arch" DummyKernel
    compile "$arch" SimpleConvolution
    compile "$arch" Selftest
done
