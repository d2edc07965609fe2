#!/usr/bin/env bash
# Prints the path of a mongod, and installs one first if there is none.
#   MONGOD           use this one
#   MONGODB_VERSION  6.0, 7.0, 8.0 or 8.3, in place of the one on PATH
#   MONGODB_MIRROR   where MongoDB's own tarballs are
#   NO_INSTALL       fail rather than install one
set -euo pipefail

here=$(dirname "$0")
version=${MONGODB_VERSION:-7.0}
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/appshard/mongodb-$version

fail() {
    echo "$*" >&2
    exit 1
}

install_from_conda() {
    local tool
    for tool in micromamba mamba conda; do
        command -v "$tool" >/dev/null || continue
        echo "Installing MongoDB $version from conda-forge with $tool, into $prefix" >&2
        rm -rf "$prefix"
        if "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "mongodb=$version" >&2; then
            return 0
        fi
    done
    return 1
}

tarball_name() {
    local release system machine
    case $version in
    6.0) release=6.0.27 ;;
    7.0) release=7.0.41 ;;
    8.0) release=8.0.30 ;;
    8.3) release=8.3.7 ;;
    *) fail "No tarball is known for MongoDB $version; put a mongod on PATH." ;;
    esac
    machine=$(uname -m)
    # shellcheck source=/dev/null
    system=$(. /etc/os-release && echo "$ID${VERSION_ID:-}")
    case $system-$machine in
    debian1[2-9]-x86_64) system=debian12 ;;
    ubuntu20.*) system=ubuntu2004 ;;
    ubuntu* | debian1[2-9]-aarch64) system=ubuntu2204 ;;
    *) fail "No tarball of MongoDB is known for $system on $machine; put a mongod or micromamba on PATH." ;;
    esac
    # MongoDB 6.0 has no build for Debian 12, which runs that for Ubuntu 22.04.
    [[ $version-$system != 6.0-debian12 ]] || system=ubuntu2204
    echo "mongodb-linux-$machine-$system-$release.tgz"
}

install_from_tarball() {
    local name url expected actual
    name=$(tarball_name)
    url=${MONGODB_MIRROR:-https://fastdl.mongodb.org/linux}/$name
    "$here/../install-packages.sh" download
    echo "Downloading $url into $prefix" >&2
    mkdir -p "$(dirname "$prefix")"
    work=$(mktemp -d "$prefix.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    curl -fsSL -o "$work/$name" "$url" || fail "Cannot download $url; put a mongod or micromamba on PATH."
    expected=$(curl -fsSL "$url.sha256" | cut -d ' ' -f 1) || fail "Cannot download $url.sha256, so the tarball is not used."
    actual=$(sha256sum "$work/$name" | cut -d ' ' -f 1)
    [[ $actual == "$expected" ]] || fail "$name has the SHA-256 $actual, not the published $expected, so it is not used."
    mkdir "$work/unpacked"
    tar -xzf "$work/$name" -C "$work/unpacked" --strip-components 1
    rm -rf "$prefix"
    mv "$work/unpacked" "$prefix"
}

if [[ -n ${MONGOD:-} ]]; then
    command -v "$MONGOD" || fail "MONGOD=$MONGOD is no program."
    exit 0
fi
if [[ -z ${MONGODB_VERSION:-} ]] && command -v mongod; then
    exit 0
fi
if ! "$prefix/bin/mongod" --version >/dev/null 2>&1; then
    [[ -z ${NO_INSTALL:-} ]] ||
        fail "MongoDB $version is missing, and NO_INSTALL forbids installing it. Set MONGOD to a mongod."
    install_from_conda || install_from_tarball
fi
echo "$prefix/bin/mongod"
