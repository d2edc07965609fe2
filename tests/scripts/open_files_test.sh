#!/usr/bin/env bash
# A server with a low limit on open files would crash if it got every bucket. The library must refuse
# to create them, and the server must stay up.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

if [[ -z ${SMALL_SERVER:-} ]]; then
    SERVER_OPEN_FILES=1024 tools/server/with-servers.sh SMALL_SERVER=standalone -- "$0"
    exit
fi

export APPSHARD_URI=$SMALL_SERVER
configure '[collection a]\nnamespace = d.a\nkey = uid\n[collection b]\nnamespace = e.b\nkey = uid\nhash = xxh3\n'
expect 0 'Stored 1' appshard import b <<<'{"uid": 1}'
expect 0 '256 collections are ready' appshard init a
expect 5 'of its limit of 1024' appshard init b
seq 1000 | sed 's/.*/{"uid": "&&&&&&&"}/' >"$work/many"
expect 5 'ulimit -n' appshard import b "$work/many"
expect_equal "$(appshard find b | wc -l)" 1
expect 0 'Stored 1,000' appshard import a "$work/many"
