#!/usr/bin/env bash
# Prints the node_modules folder that has MongoDB's Node.js driver, mongosh and ESLint, and installs them
# with npm if they are missing. With NO_INSTALL=1 it installs nothing, and fails then.
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/appshard/node-tools

if [[ ! -f $prefix/complete && -n ${NO_INSTALL:-} ]]; then
    echo "The Node.js driver and mongosh are missing, and NO_INSTALL forbids installing them." >&2
    exit 1
fi
if [[ ! -f $prefix/complete ]]; then
    echo "Installing the Node.js driver, mongosh and ESLint with npm, into $prefix" >&2
    npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel=error \
        mongodb@6.22.0 mongosh@2.12.0 eslint@8.57.1 >&2
    touch "$prefix/complete"
fi
echo "$prefix/node_modules"
