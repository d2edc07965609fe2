#!/usr/bin/env bash
# A server with a low limit on open files would crash if it got every bucket. The library must refuse
# to create them, and the server must stay up.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

if [[ -z ${SMALL_SERVER:-} ]]; then
    SERVER_OPEN_FILES=1024 tools/server/with-servers.sh SMALL_SERVER=standalone SMALL_SET=replica-set -- "$0"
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

# Stray dates leave the files that the coming days need.
export APPSHARD_URI=$SMALL_SET
configure "$(sed 's/^view = yes/&\nmax_stray_periods = 1000/' shard.ini)\n"
click() { echo "{\"uid\": \"u\", \"ts\": \"$(date -u -d "$1" +%FT%TZ)\"}"; }
expect 0 'collections are ready' appshard init clicks
for year in $(seq 70); do
    click "$year years" | appshard import clicks --dates ts >/dev/null 2>&1 || true
done
expect 4 'kept for the coming week' appshard import clicks --dates ts < <(click '99 years')
expect 0 'Stored 3' appshard import clicks --dates ts < <(click now && click tomorrow && click '6 days')
