#!/usr/bin/env bash
# Checks the library's structure, and names each offence.
# Usage: check-layers.sh SOURCES OBJECTS LAYER...   the layers are folders of SOURCES, lowest first
#
# A module is x.c with x.h. It uses another if it includes that one's header, or if its object needs
# a symbol that the other's object defines. The symbols matter because one header may declare the
# functions of several files. The rules are in check-layers.awk.
set -euo pipefail
export LC_ALL=C

sources=$1
objects=$2
shift 2

# Prints the facts that check-layers.awk reads.
describe_files() {
    local file
    find "$sources" -name '*.[ch]' -printf '%P\n' | sort | while read -r file; do
        echo "file $file"
        sed -nE "s,^\s*#\s*include\s*([\"<])([^\">]*).*,includes $file \2 \1,p" "$sources/$file"
        if [[ $file == *.c ]]; then
            nm -P -g "$objects/${file%.c}.o" |
                awk -v file="$file" '{ print ($2 ~ /^[Uvw]$/ ? "needs" : "defines"), file, $1 }' || exit 1
        fi
    done
}

facts=$(describe_files)
awk -v layers="$*" -f "$(dirname "$0")/check-layers.awk" <<<"$facts" >&2
