#!/usr/bin/env bash
# The demo runs twice and leaves nothing; a throwaway server ends with its command.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_REPLICA_SET
expect 0 'Every rung gave the same rows' clicklog 3000
grep -qE 'collection  clicks_by_uid_[0-9]{3}' "$work/output" || fail 'the demo names no bucket'
expect_equal "$(grep -cE ': .* (won|tied)\.$' "$work/output")" 5
grep -qF 'keeps its own cache' "$work/output" || fail 'the demo does not say which cache it has'
configure '[collection clicks]\nnamespace = a.b\n[query clicks.by_uid]\nkey = uid\nbuckets = 4\nfields = ts\n'
expect 0 '4 buckets used' clicklog 100
expect 0 '"admin"' server "$APPSHARD_URI" admin '{"listDatabases": 1}'
! grep -q clicklog_demo "$work/output" || fail 'the demo left its database'
expect 2 'Usage' clicklog many

set -m
# A runner in the background inherits an ignored SIGINT, which a shell cannot trap.
env --default-signal=INT tools/server/with-servers.sh SHORT_LIVED=standalone -- sh -c "echo \$SHORT_LIVED >'$work/uri'; exec sleep 600" &
runner=$!
# The runner has a process group of its own, which a time limit on this test would not reach.
trap 'kill "$runner" 2>/dev/null || true; rm -rf "$work"' EXIT
until [[ -s $work/uri ]]; do
    kill -0 "$runner" || fail 'the server did not start'
    sleep 0.1
done
expect 0 '"ok"' server "$(cat "$work/uri")" admin '{"ping": 1}'
kill -INT -- "-$runner" # as Ctrl-C does
! wait "$runner" || fail 'an interrupted command succeeded'

# The server must not answer any more. The kernel may need a moment longer to close its port.
port_is_closed() {
    expect 1 '' server "$(cat "$work/uri")" admin '{"ping": 1}'
    grep -q 'connection refused' "$work/output"
}
wait_until "the server's port to close" port_is_closed
