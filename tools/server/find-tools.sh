#!/usr/bin/env bash
# Prints the folder that has mongoimport and the rest, and installs them from conda-forge if it can.
# With NO_INSTALL=1 it installs nothing, and fails if they are missing.
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/appshard/mongo-tools

if command -v mongoimport >/dev/null; then
    dirname "$(command -v mongoimport)"
    exit
fi
if [[ ! -x $prefix/bin/mongoimport && -n ${NO_INSTALL:-} ]]; then
    echo "mongo-tools is missing, and NO_INSTALL forbids installing it. Put mongoimport on PATH." >&2
    exit 1
fi
for tool in micromamba mamba conda; do
    if [[ ! -x $prefix/bin/mongoimport ]] && command -v "$tool" >/dev/null; then
        echo "Installing mongo-tools from conda-forge with $tool, into $prefix" >&2
        "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge mongo-tools >&2 || true
    fi
done
[[ -x $prefix/bin/mongoimport ]] && echo "$prefix/bin"
