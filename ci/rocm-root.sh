#!/usr/bin/env bash
# A newer ROCm than the machine's, from Debian's packages, in a private root file system.
#
#   ci/rocm-root.sh 7|6                        makes the root, and prints its version of ROCm
#   ci/rocm-root.sh 7|6 --install PACKAGE…     adds Debian's packages to it
#   ci/rocm-root.sh 7|6 COMMAND…               runs a command with the root's /usr and /etc
#
# 7 is Debian experimental's ROCm, and 6 is sid's. They need a newer C library than a stable
# distribution has, hence the root. It takes 1.2 GB in ~/.cache/hsaprof-dev, and comes from the mirror
# in this machine's apt sources, with this machine's apt settings.
#
# The status is 77 where no root can be had: that takes Debian, and the right to mount.
set -euo pipefail
# shellcheck source=ci/setup.sh
source "$(dirname "$0")/setup.sh"

packages=(g++ hipcc libamdhip64-dev libhsa-runtime-dev libroctx-dev python3 rocminfo)
case ${1:-} in
7)
    suite=experimental
    packages+=(libhsa-amd-aqlprofile64-1 librocprofiler-register-0)
    ;;
6) suite=sid ;;
*) die "usage: ci/rocm-root.sh 7|6 [--install PACKAGE… | COMMAND…]" ;;
esac
root=$dev_cache/root-$1
shift

unavailable() {
    echo "$*" >&2
    exit 77
}

# The mounts live in a namespace of their own, so deleting the root never reaches them.
apt_in_root() {
    # shellcheck disable=SC2016 # The inner shell expands them.
    unshare --mount sh -ec 'mount --rbind /dev "$0/dev"; mount --rbind /proc "$0/proc"
        exec chroot "$0" "$@"' "$root" \
        env -u LD_LIBRARY_PATH -u TMPDIR DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}

debian_mirror() {
    # shellcheck disable=SC2016 # It is apt's variable.
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort | sed -n 1p
}

make_root() {
    have apt-get || unavailable "this machine has no apt"
    [[ -n $(debian_mirror) ]] || apt-get -qq update || true
    local mirror
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || unavailable "this machine's apt sources have no mirror of Debian"
    need debootstrap debootstrap
    install_missing_packages

    step "Making a Debian $suite root in $root"
    # An interrupted installation may have left a part.
    rm -rf --one-file-system "$root"
    unshare --mount debootstrap --variant=minbase sid "$root" "$mirror" >/dev/null ||
        die "debootstrap failed: see $root/debootstrap/debootstrap.log"
    cp /etc/hosts /etc/resolv.conf "$root/etc/"
    # Proxies and the like. The omitted settings are apt's own, and differ between its versions.
    apt-config dump | sed -n '/^Acquire::/{/::\(IndexTargets\|Changelogs\|Snapshots\)/!p}' \
        >"$root/etc/apt/apt.conf.d/50host"
    # An interrupted root is made again, so its files need not be synced one by one.
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/no-sync"
    [[ $suite == sid ]] || echo "deb $mirror $suite main" >>"$root/etc/apt/sources.list"
    install "${packages[@]}"
    touch "$root/.complete"
}

# query FORMAT PACKAGE: nothing, if dpkg has never heard of the package.
query() { dpkg-query --admindir "$root/var/lib/dpkg" --show --showformat "$@" 2>/dev/null || true; }

install() {
    local package missing=()
    for package; do
        # shellcheck disable=SC2016 # It is dpkg's variable.
        [[ $(query '${db:Status-Status}' "$package") == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    step "Installing ${missing[*]} into $root"
    apt_in_root update
    apt_in_root install -y --no-install-recommends -t "$suite" "${missing[@]}"
    apt_in_root clean
}

unshare --mount true 2>/dev/null || unavailable "it takes root, with the right to mount"
mkdir -p "$dev_cache"
if [[ $# == 0 || $1 == --install || ! -e $root/.complete ]]; then
    {
        flock 9
        [[ -e $root/.complete ]] || make_root
        [[ ${1:-} != --install ]] || packages+=("${@:2}")
        install "${packages[@]}"
    } 9>"$root.lock" >&2
fi

if (($# == 0)); then
    # shellcheck disable=SC2016 # It is dpkg's variable.
    query 'ROCm ${source:Upstream-Version}\n' libhsa-runtime-dev
elif [[ $1 != --install ]]; then
    # The end-to-end tests enter the root in the same way, in harness/rocm.rs.
    # shellcheck disable=SC2016 # The inner shell expands them.
    exec unshare --mount sh -ec 'for part in /var/lib/dpkg /etc /usr; do
            mount --bind "$0$part" "$part"
        done
        exec "$@"' "$root" env -u LD_LIBRARY_PATH -u ROCM_PATH PATH=/usr/bin:/usr/sbin "$@"
fi
