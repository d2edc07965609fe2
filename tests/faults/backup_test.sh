#!/usr/bin/env bash
# The steps of docs/runbooks.md as they are written there, and then other ways to dump and restore.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

tools=$(tools/server/find-tools.sh) || {
    echo 'Skipped, because mongodump and mongorestore are missing.'
    exit 0
}
# A dump with the oplog takes the whole deployment.
if [[ -z ${BACKUP_SERVER:-} ]]; then
    tools/server/with-servers.sh BACKUP_SERVER=replica-set -- "$0"
    exit
fi
export APPSHARD_URI=$BACKUP_SERVER
PATH=$PATH:$tools

mkdir "$work/steps"
cp shard.ini "$work/steps"
extract_examples docs/runbooks.md "$work/steps"
for block in "$work"/steps/block*.sh; do
    expect 0 '' env -u APPSHARD_CONFIG -C "$work/steps" bash -euo pipefail "$block"
    cat "$work/output" >>"$work/transcript"
done
for words in 'compared 2,001 documents with 2,001 rows' 'under its stored layout' 'deleted 1 document'; do
    grep -qF -- "$words" "$work/transcript" || fail "\"$words\" is not in: $(cat "$work/transcript")"
done

layout() {
    configure "[collection clicks]\nnamespace = $1.clicks\ntime_field = ts\nretain = 2d\nperiod = day\nview = yes
[query clicks.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, ts, channel, ad_id\n${2:-}"
}

# add_clicks COUNT UID WHEN
add_clicks() {
    local time
    time=$(date -u -d "$3" +%FT%TZ)
    seq "$1" | sed "s/.*/{\"uid\": \"$2\", \"ts\": \"$time\", \"pad\": \"$(printf '%0500d' 0)\"}/" >"$work/clicks.jsonl"
    expect 0 '' appshard import clicks "$work/clicks.jsonl" --dates ts
}

start_anew() {
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
    layout clicklog
    expect 0 '' appshard init clicks
}

restore() {
    expect 0 '' mongorestore --uri "$APPSHARD_URI" --archive="$work/archive" "$@"
}

expect_clicks() {
    expect_equal "$(appshard count clicks "${2:-{\}}" 2>/dev/null)" "$1"
}

expect_seen_by_view() {
    expect 0 "\"n\" : $1," server "$APPSHARD_URI" clicklog '{"count": "clicks"}'
}

# A day that began after the dump does not come back by a write, and the operator can have it back.
start_anew
add_clicks 8 early now
expect 0 '' mongodump --uri "$APPSHARD_URI" --db clicklog --archive="$work/archive"
add_clicks 2 late tomorrow
restore --drop
expect_clicks 8
expect_clicks 0 "{\"ts\": {\"\$gte\": {\"\$date\": \"$(date -u -d tomorrow +%F)T00:00:00Z\"}}}"
expect 0 "clicks_$(date -u -d tomorrow +%Y%m%d) holds documents that are no part of the log" appshard status clicks
expect 0 '' appshard init clicks
expect_seen_by_view 8
add_clicks 1 later tomorrow
expect_clicks 9
expect_seen_by_view 9
expect 0 'No faults' appshard verify clicks
expect 0 'clicks.aside.unknown.' appshard status clicks
expect 0 '' appshard repair clicks --take-back
expect_clicks 2 '{"uid": "late"}'
expect_clicks 11
expect 0 'No faults' appshard verify clicks

# Without --drop a restore adds what is missing, and it can go under another name.
expect 0 '' appshard delete clicks '{"uid": "early"}'
restore
expect_clicks 11
expect 0 'No faults' appshard verify clicks
restore --nsFrom 'clicklog.*' --nsTo 'copy.*'
layout copy
add_clicks 1 early now
expect_clicks 9 '{"uid": "early"}'
expect 0 'No faults' appshard verify clicks
server "$APPSHARD_URI" copy '{"dropDatabase": 1}' >/dev/null

# A dump that is held up within the expired day survives the purge.
start_anew
add_clicks 60000 expired '5 days ago'
add_clicks 10 kept now
mkfifo "$work/pipe"
mongodump --uri "$APPSHARD_URI" --oplog --archive >"$work/pipe" 2>"$work/dump.log" &
dump=$!
exec 3<"$work/pipe"
head -c 100000 <&3 >"$work/archive"
expect 0 'the next purge will drop 1 collection' appshard purge clicks --wait 1
expect_clicks 10
expect_seen_by_view 10
cat <&3 >>"$work/archive"
wait "$dump" || fail "the dump failed: $(cat "$work/dump.log")"
expect 0 'with 1 whole collection' appshard purge clicks
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
restore --oplogReplay
expect_clicks 10
expect 0 'No faults' appshard verify clicks

# A dump that was taken under load, during a reshard's copy.
start_anew
clicks=5000
clicklog --print "$clicks" | expect 0 '' appshard import clicks
start_load 200
layout clicklog 'hash = xxh3\n'
sed -i 's/^period = day/period = hour/' "$APPSHARD_CONFIG"
appshard reshard clicks --rate 500 >/dev/null 2>&1 &
reshard=$!
has_begun_to_copy() {
    [[ $(appshard status clicks --json 2>/dev/null | jq '.reshard.copied // 0') -gt 0 ]]
}
wait_until 'the copy' has_begun_to_copy
expect 0 '' mongodump --uri "$APPSHARD_URI" --oplog --archive="$work/archive"
kill "$reshard"
wait "$reshard" || true
stop_load
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
restore --oplogReplay
expect 0 'No faults' appshard verify clicks
restored=$(appshard count clicks 2>/dev/null)
[[ $restored -ge $clicks ]] || fail "only $restored clicks were restored"
expect 0 'are under the new layout' appshard reshard clicks
expect_clicks "$restored"
expect 0 'No faults' appshard verify clicks
