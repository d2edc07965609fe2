#!/usr/bin/env bash
# The click log goes from char-sum to xxh3 beside mixed calls. RESHARD_CLICKS=6000000 is the full job.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

export APPSHARD_URI=$TEST_REPLICA_SET
configure "$(cat shard.ini)"
fill "${RESHARD_CLICKS:-20000}"
start_load "${RESHARD_CALLS:-600}"
sed -i 's/hash = charsum/hash = xxh3/' "$APPSHARD_CONFIG"
run_and_measure reshard
sleep 1
stop_load
expect 0 'dropped 256 old collections' appshard reshard clicks --clean-up
expect 0 clicks_by_uid_g2_ appshard --uri "$APPSHARD_URI" explain clicks '{"uid": "a"}'
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
