#!/usr/bin/env bash
# Builds hsaprof in each way that it is installed, and tests each result outside the checkout.
# The wheel and the .deb are left in target/packages. Nothing is installed on this machine.
#
#   ci/package.sh [--dev] [cargo] [wheel] [deb]
#
# Without names it does all three. `cargo` installs the last commit, the others the files as they
# are. --dev uses the dev profile, for work on this script. It needs micromamba, for a compiler that
# links against an old glibc, and root, to run the tutorial on ROCm 7.
set -euo pipefail
cd "$(dirname "$0")/.."
source ci/setup.sh

maturin=maturin==1.16.0
# That of RHEL 8, and of PyTorch's wheels.
glibc=2.28
toolchain=$dev_cache/glibc-$glibc
sysroot=$toolchain/x86_64-conda-linux-gnu/sysroot
profile=release built=release ways=()
for word; do
    case $word in
    --dev) profile=dev built=debug ;;
    cargo | wheel | deb) ways+=("$word") ;;
    *) die "usage: ci/package.sh [--dev] [cargo] [wheel] [deb]" ;;
    esac
done
((${#ways[@]})) || ways=(wheel deb cargo)

tests_dir=$(realpath --canonicalize-missing "$target_dir")
packages=$tests_dir/packages
# Another linker would make cargo build everything in the usual directory again.
export CARGO_TARGET_DIR=$tests_dir/packaging
hsaprof=$CARGO_TARGET_DIR/$built/hsaprof
scratch=$(mktemp -d)
# maturin adds the directory of that name to the wheel.
trap 'rm -rf "$scratch" hsaprof.data' EXIT

# Runs a command that can find none of ROCm's or LLVM's programs.
without_rocm() {
    if [[ ! -d $scratch/path ]]; then
        mkdir "$scratch/path"
        local directory directories
        IFS=: read -ra directories <<<"$PATH"
        for directory in "${directories[@]}"; do
            [[ $directory == /* && -d $directory ]] || continue
            # The first of each name stays.
            find "$directory/" -mindepth 1 -maxdepth 1 ! -type d \
                ! -regex '.*/[^/]*\(clang\|hip\|rocm\|llvm\|lld\)[^/]*' \
                -exec ln -s -t "$scratch/path" {} + 2>/dev/null || true
        done
    fi
    env -u ROCM_PATH -u HIPCC -u CLANG -u LIBCLANG_PATH -u LD_LIBRARY_PATH PATH="$scratch/path" "$@"
}

# Prints the newest version with this prefix that any of `binaries` asks for.
newest() {
    readelf --version-info --wide "${binaries[@]}" | sed -n "s/.*Name: $1_\([0-9.]*\) .*/\1/p" |
        sort --version-sort | tail -n 1
}

install_toolchain() {
    [[ ! -e $toolchain/installed ]] || return 0
    have micromamba || die "install micromamba, which fetches a compiler for glibc $glibc"
    step "Installing a compiler for glibc $glibc into $toolchain"
    rm -rf "$toolchain"
    micromamba create --yes --quiet --prefix "$toolchain" --override-channels -c conda-forge \
        gcc_impl_linux-64=12 "sysroot_linux-64=$glibc"
    # Otherwise whatever it links would look for libraries in this directory.
    sed -i 's/%{!static:-rpath [^}]*}//' "$toolchain"/lib/gcc/*/*/specs
    touch "$toolchain/installed"
}

# Runs a build with that compiler. The embedded files are built with it too.
for_old_glibc() {
    local compiler=$toolchain/bin/x86_64-conda-linux-gnu-gcc
    without_rocm env CC="$compiler" CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER="$compiler" "$@"
}

# Builds the command, and checks it and the files that it carries. Sets `libgcc` to what they need.
build() {
    [[ -z ${libgcc:-} ]] || return 0
    install_toolchain
    step "Building"
    for_old_glibc cargo build --locked --profile "$profile" -p hsaprof
    local binaries others needed
    mapfile -t binaries < <(
        find "$hsaprof" "$(XDG_CACHE_HOME=$scratch/cache "$hsaprof" lib-dir)" -type f -executable
    )
    needed=$(newest GLIBC) libgcc=$(newest GCC)
    printf '%s\n' "$needed" "$glibc" | sort --version-sort --check=quiet ||
        die "a binary needs glibc $needed"
    ! readelf --dynamic "${binaries[@]}" | grep -F "$toolchain" ||
        die "a binary looks for libraries in the compiler's directory"
    # The old loader resolves every symbol of each, or fails.
    local binary loader=("$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$sysroot/lib64:$toolchain/lib")
    for binary in "${binaries[@]}"; do
        ! LD_TRACE_LOADED_OBJECTS=1 LD_BIND_NOW=1 LD_WARN=1 "${loader[@]}" "$binary" 2>&1 |
            grep -E 'undefined symbol|not found' || die "$binary does not load with glibc $glibc"
    done
    "${loader[@]}" "$hsaprof" stats crates/import/tests/fixtures/rocprofv3-csv >/dev/null
    # librocprofiler64 is the soname of our own library.
    others=$(readelf --dynamic "${binaries[@]}" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
        grep -Ev '^(lib(c|m|dl|rt|pthread|gcc_s|rocprofiler64)\.so|ld-linux)' || true)
    [[ -z $others ]] || die "the packages do not declare these libraries: $others"
    echo "The ${#binaries[@]} binaries need glibc $needed and libgcc $libgcc"
    mkdir -p "$packages"
}

# add_manuals PREFIX ZSH_DIRECTORY
add_manuals() {
    local share=$1/share
    "$hsaprof" man -d "$share/man/man1"
    mkdir -p "$share/doc/hsaprof"
    cp -r README.md CHANGELOG.md CONTRIBUTING.md docs "$share/doc/hsaprof"
    mkdir -p "$share"/{bash-completion/completions,fish/vendor_completions.d,"zsh/$2"}
    "$hsaprof" completions bash >"$share/bash-completion/completions/hsaprof"
    "$hsaprof" completions fish >"$share/fish/vendor_completions.d/hsaprof.fish"
    "$hsaprof" completions zsh >"$share/zsh/$2/_hsaprof"
}

# add_licences PREFIX: those of the crates in the command and in the files that it carries.
add_licences() {
    local name version licence ours=(hsaprof{,-tool,-sim,-sim-aqlprofile,-test-apps,-tables})
    [[ -d $scratch/vendor ]] || cargo vendor --quiet --locked --versioned-dirs "$scratch/vendor"
    mkdir -p "$1/share/doc/hsaprof"
    cargo tree --locked --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' \
        "${ours[@]/#/--package=}" | sort --unique |
        while read -r name version licence; do
            # Our own crates are not there.
            [[ -d $scratch/vendor/$name-${version#v} ]] || continue
            printf '\n==== %s %s: %s ====\n\n' "$name" "$version" "$licence"
            find "$scratch/vendor/$name-${version#v}" -type f -regextype egrep \
                -iregex '.*/(licen[sc]e|copying|copyright|notice)[^/]*' -print0 |
                sort -z | xargs -0 --no-run-if-empty cat
        done >"$1/share/doc/hsaprof/third-party-licences.txt"
}

# test_manuals PREFIX
test_manuals() {
    man -M "$1/share/man" hsaprof-selftest | grep EXAMPLES >/dev/null ||
        die "there is no man page in $1"
    bash -c 'source "$1" && complete -p hsaprof' bash \
        "$1/share/bash-completion/completions/hsaprof" >/dev/null
    grep -A 5 '^==== clap v' "$1/share/doc/hsaprof/third-party-licences.txt" | grep -i license >/dev/null ||
        die "the licences of the crates are not in $1"
}

# test_command PREFIX: as a new user, with an empty home directory.
test_command() (
    home=$(mktemp -d -p "$scratch")
    cp -r crates/import/tests/fixtures/rocprofv3-csv "$home/trace"
    cd "$home"
    user=(env -i HOME="$home" PATH="$1/bin" ${ROCM_PATH:+ROCM_PATH="$ROCM_PATH"} hsaprof)
    "${user[@]}" selftest --sim
    "${user[@]}" convert -i trace -f rocpd pftrace -d out
    sql="SELECT name, duration FROM kernels ORDER BY start"
    before=$("${user[@]}" query trace --sql "$sql")
    after=$("${user[@]}" query out/*.db --sql "$sql")
    [[ $before == "$after" && $before == *$'\n'* ]] || die "the converted trace differs: $after"
)

# test_tutorial PREFIX: docs/getting-started.md, on the machine's ROCm and on ROCm 7.
test_tutorial() {
    HSAPROF_BIN=$1/bin/hsaprof HSAPROF_NO_SKIP=1 CARGO_TARGET_DIR=$tests_dir \
        cargo test --quiet --locked --profile ci -p hsaprof-test-apps --test end-to-end docs::the_tutorial
}

way_cargo() {
    step "cargo install"
    without_rocm cargo install --locked --git "file://$PWD" --profile "$profile" \
        --root "$scratch/cargo"
    [[ $(ls "$scratch/cargo/bin") == hsaprof ]] || die "cargo installed more than hsaprof"
    test_command "$scratch/cargo"
    test_tutorial "$scratch/cargo"
}

way_wheel() {
    build
    step "The wheel"
    local pip=(--quiet --disable-pip-version-check) venv=$scratch/venv
    python3 -m venv "$venv"
    "$venv/bin/pip" install "${pip[@]}" "$maturin"
    add_manuals hsaprof.data/data site-functions
    add_licences hsaprof.data/data
    rm -f "$packages"/*.whl
    # By itself, maturin would not see what the embedded libraries need.
    for_old_glibc "$venv/bin/maturin" build --profile "$profile" --out "$packages" \
        --compatibility "manylinux_${glibc//./_}" --auditwheel check
    "$venv/bin/pip" install "${pip[@]}" --no-index "$packages"/*.whl
    test_command "$venv"
    test_tutorial "$venv"
    "$venv/bin/python" -I -c 'import hsaprof; hsaprof.mark("installed")'
    test_manuals "$venv"
}

way_deb() {
    build
    step "The .deb"
    local root=$scratch/deb version architecture
    version=$("$hsaprof" --version | cut -d' ' -f2 | tr - '~')
    architecture=$(dpkg --print-architecture)
    install -D --strip "$hsaprof" "$root/usr/bin/hsaprof"
    add_manuals "$root/usr" vendor-completions
    add_licences "$root/usr"
    gzip -9n "$root"/usr/share/man/man1/*
    mkdir -p "$root/DEBIAN"
    cat LICENSE-MIT LICENSE-APACHE >"$root/usr/share/doc/hsaprof/copyright"
    # The runtime is only suggested: Debian's could hide a newer one that AMD's installer put in /opt.
    cat >"$root/DEBIAN/control" <<END
Package: hsaprof
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The hsaprof authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: libc6 (>= $glibc), libgcc-s1 (>= $libgcc)
Suggests: hsa-rocr | libhsa-runtime64-1, hsa-amd-aqlprofile
Section: devel
Priority: optional
Description: profiler for AMD GPUs that is cheap enough to leave on
 It times every kernel of a HIP or HSA program, collects hardware counters,
 compares runs, and reads and converts what AMD's profilers have written.
END
    chmod -R u=rwX,go=rX "$root"
    local deb=$packages/hsaprof_${version}_$architecture.deb
    dpkg-deb --root-owner-group --build "$root" "$deb"
    apt-get --simulate -qq install "$deb"
    dpkg-deb --extract "$deb" "$scratch/unpacked"
    test_command "$scratch/unpacked/usr"
    test_tutorial "$scratch/unpacked/usr"
    test_manuals "$scratch/unpacked/usr"
}

need_rocm
need readelf binutils
need man man-db
need_python
install_missing_packages
has_rocm_root 7 "the tutorial on ROCm 7" || die "the packages must be tried on ROCm 7"
for way in "${ways[@]}"; do
    case $way in
    cargo) way_cargo ;;
    wheel) way_wheel ;;
    deb) way_deb ;;
    esac
done
step "All passed in $SECONDS s: ${ways[*]}"
