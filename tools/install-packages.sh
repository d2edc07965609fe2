#!/usr/bin/env bash
# Installs the Debian packages that a job lacks, and says which.
# Usage: install-packages.sh build|unit|test|php|front|lint|coverage|download|fuzz ...
# With NO_INSTALL=1 it installs nothing, and fails if a package is missing.
set -euo pipefail

missing=()

# need PACKAGE COMMAND...: the package is missing when the command fails.
need() {
    local package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

has_header() {
    echo "#include <$1>" | "${CC:-cc}" -E -x c -
}

has_driver() {
    pkg-config --exists mongoc2 || pkg-config --exists libmongoc-1.0
}

has_clang_runtime() {
    compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*"
}

for job in "$@"; do
    case $job in
    build)
        need build-essential has_header stdio.h
        need pkg-config command -v pkg-config
        need libmongoc-dev has_driver
        need libinih-dev pkg-config --exists inih
        need libxxhash-dev pkg-config --exists libxxhash
        need libcsv-dev has_header csv.h
        need libyajl-dev has_header yajl/yajl_parse.h
        need zlib1g-dev has_header zlib.h
        need libgsasl-dev has_header gsasl.h
        ;;
    unit)
        need libcmocka-dev pkg-config --exists cmocka
        ;;
    test)
        need libcmocka-dev pkg-config --exists cmocka
        need g++ command -v "${CXX:-c++}"
        need curl command -v curl
        need git command -v git
        need openssl command -v openssl
        need groff-base command -v groff
        need busybox command -v busybox
        need jq command -v jq
        need python3-pymongo /usr/bin/python3 -c 'import pymongo'
        ;;
    php)
        need php-cli command -v php
        need php-mongodb php --ri mongodb
        need php-fpm compgen -G '/usr/sbin/php-fpm*'
        need libfcgi-bin command -v cgi-fcgi
        ;;
    front)
        need nodejs command -v node
        need npm command -v npm
        ;;
    lint)
        need flake8 command -v flake8
        need clang-format command -v clang-format
        need clang-tidy command -v clang-tidy
        need shellcheck command -v shellcheck
        ;;
    coverage)
        need gcovr command -v gcovr
        ;;
    download)
        need curl command -v curl
        need ca-certificates test -d /etc/ssl/certs
        ;;
    fuzz)
        need clang command -v clang
        need libclang-rt-dev has_clang_runtime
        ;;
    *)
        echo "install-packages.sh: unknown job \"$job\"" >&2
        exit 2
        ;;
    esac
done

[[ ${#missing[@]} -gt 0 ]] || exit 0

if [[ -n ${NO_INSTALL:-} ]]; then
    echo "These packages are missing, and NO_INSTALL forbids installing them: ${missing[*]}" >&2
    exit 1
fi

if ! command -v apt-get >/dev/null; then
    echo "Install these packages, or your system's equivalents, and run this again: ${missing[*]}" >&2
    exit 1
fi

as_root=()
if [[ $(id -u) -ne 0 ]]; then
    if ! command -v sudo >/dev/null; then
        echo "Run this as root, and then try again: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi

echo "Installing with apt: ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
