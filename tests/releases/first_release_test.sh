#!/usr/bin/env bash
# Builds the first release from the repository's history, and runs its command on this build's library.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

git archive bad715b | tar -x -C "$work"
env -u MAKEFLAGS -u BUILD make -s -C "$work" -j"$(nproc)" CFLAGS=-O0 WERROR= >/dev/null

export APPSHARD_URI=$TEST_REPLICA_SET APPSHARD_CONFIG=$work/shard.ini
with_this_library() {
    LD_LIBRARY_PATH=$(realpath "$BUILD/lib") LD_BIND_NOW=1 "$@"
}
expect 0 "$(realpath "$BUILD/lib")/libappshard.so.1" with_this_library ldd "$work/build/bin/appshard"
echo '{"uid": "a"}' | expect 0 'Stored 1' with_this_library "$work/build/bin/appshard" import clicks
expect 0 '"uid" : "a"' with_this_library "$work/build/bin/appshard" find clicks '{"uid": "a"}'
