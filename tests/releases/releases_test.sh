#!/usr/bin/env bash
# Builds each release from the repository's history. What it has stored must open whole, and its
# programs must run on this build's library.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_REPLICA_SET
library=$(realpath "$BUILD/lib")
with_this_library() {
    LD_LIBRARY_PATH=$library LD_BIND_NOW=1 "$@"
}

for release in bad715b cbfb1b1; do
    mkdir "$work/$release"
    git archive $release | tar -x -C "$work/$release"
    env -u MAKEFLAGS -u BUILD make -s -C "$work/$release" -j"$(nproc)" CFLAGS=-O0 WERROR= >/dev/null
    old=$work/$release/build/bin
    export APPSHARD_CONFIG=$work/$release/shard.ini
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null

    "$old/clicklog" --print 2000 | expect 0 'Stored 2,000' "$old/appshard" import clicks
    "$old/appshard" export clicks --sort '{"_id": 1}' >"$work/stored"
    appshard export clicks --sort '{"_id": 1}' | cmp - "$work/stored"
    expect 0 'No faults' appshard verify clicks

    expect 0 "$library/libappshard.so.1" with_this_library ldd "$old/appshard"
    echo '{"uid": "a"}' | expect 0 'Stored 1' with_this_library "$old/appshard" import clicks
    expect 0 '"uid" : "a"' with_this_library "$old/appshard" find clicks '{"uid": "a"}'
    expect 0 'Every rung gave the same rows' with_this_library "$old/clicklog" 2000
    # A process that has not been restarted still reads what a new one has written.
    expect_equal "$("$old/appshard" find clicks | wc -l)" 2001
done
