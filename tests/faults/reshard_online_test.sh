#!/usr/bin/env bash
# The click log goes from char-sum to xxh3 beside mixed calls. RESHARD_CLICKS=6000000 is the full job.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

export APPSHARD_URI=$TEST_REPLICA_SET
configure "$(cat shard.ini)"
fill "${RESHARD_CLICKS:-20000}"
start_load "${RESHARD_CALLS:-600}"
sed -i 's/hash = charsum/hash = xxh3/' "$APPSHARD_CONFIG"
started=$SECONDS
appshard reshard clicks --json >"$work/report" &
resharder=$!
while peak=$(awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$resharder/status" 2>/dev/null) && [[ -n $peak ]]; do
    peak_megabytes=$peak
    sleep 0.2
done
wait "$resharder" || fail 'the reshard failed'
echo "  $clicks clicks in $((SECONDS - started)) s and $peak_megabytes MB; $(grep -oE '"switch_seconds" : [0-9.]{1,5}' "$work/report")"
sleep 1
stop_load
expect 0 'dropped 256 old collections' appshard reshard clicks --clean-up
expect 0 clicks_by_uid_g2_ appshard --uri "$APPSHARD_URI" explain clicks '{"uid": "a"}'
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
