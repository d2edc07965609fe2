#!/usr/bin/env bash
# Builds the first release from the repository's history, and has it write beside this build.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

git archive bad715b | tar -x -C "$work"
env -u MAKEFLAGS -u BUILD make -s -C "$work" -j"$(nproc)" CFLAGS=-O0 WERROR= >/dev/null
EARLIER_LIBRARY=$work/build/lib/libappshard.so.1 "$BUILD/tests/releases/side_by_side"
