#!/usr/bin/env bash
# A plain click log with a covering index and a TTL index is adopted beside mixed calls.
# RESHARD_CLICKS=6000000 is the full job.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

export APPSHARD_URI=$TEST_REPLICA_SET
clicks=${RESHARD_CLICKS:-20000}
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
server "$APPSHARD_URI" clicklog '{"insert": "clicks", "documents": [{"uid": "first"}]}' >/dev/null
configure "$(cat shard.ini)"
clicklog --print "$clicks" | expect 0 Stored appshard import clicks
server "$APPSHARD_URI" clicklog '{"createIndexes": "clicks", "indexes": [
    {"key": {"uid": 1, "ts": 1, "channel": 1, "ad_id": 1}, "name": "by_uid"},
    {"key": {"ts": 1}, "name": "expiry", "expireAfterSeconds": 604800}]}' >/dev/null
start_load "${RESHARD_CALLS:-500}"
run_and_measure adopt
[[ -n ${SANITIZED:-} || $peak_megabytes -lt 128 ]] || fail "the adoption took $peak_megabytes MB"
sleep 1
stop_load
expect 0 clicks_by_uid_ appshard --uri "$APPSHARD_URI" explain clicks '{"uid": "a"}'
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
