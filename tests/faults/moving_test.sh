#!/usr/bin/env bash
# The steps of docs/moving.md, as they are written there. A service makes mixed calls from the moment
# that shard.ini exists, and none of them may fail, miss a click or lose a write.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

export APPSHARD_URI=$TEST_REPLICA_SET
tools=$(tools/server/find-tools.sh) || {
    echo 'Skipped, because mongoimport and mongoexport are missing.'
    exit 0
}
# Debian's pymongo belongs to Debian's Python.
mkdir "$work/bin" "$work/steps"
ln -s /usr/bin/python3 "$work/bin/python3"
PATH=$work/bin:$PATH:$tools
clicks=20000
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
extract_examples docs/moving.md "$work/steps"

for block in "$work"/steps/block*.sh; do
    expect 0 '' env -C "$work/steps" bash -euo pipefail "$block"
    cat "$work/output" >>"$work/transcript"
    if [[ -z $load && -f $work/steps/shard.ini ]]; then
        export APPSHARD_CONFIG=$work/steps/shard.ini
        start_load 200
    fi
done
expect_found 'steps that deploy the service' "$load"
sleep 1
stop_load

for words in 'index = uid, ts, channel, ad_id, _id' 'are under the new layout' 'retired    clicks_old1' 'index = ts' \
    'exported 2 records' 'built      clicks_by_ad' 'removed 1 document from' 'deleted 2 documents' \
    'also deleted 2 documents from retired' 'Who will notice' 'takes over from the purge' 'are in one plain collection'; do
    grep -qF -- "$words" "$work/transcript" || fail "\"$words\" is not in: $(cat "$work/transcript")"
done
expect 0 "\"n\" : $clicks," server "$APPSHARD_URI" clicklog '{"count": "clicks", "query": {"channel": {"$exists": true}}}'
expect 0 '"n" : 0,' server "$APPSHARD_URI" clicklog '{"count": "clicks", "query": {"uid": "visitor-1"}}'
expect 0 '"name" : "clicks"' server "$APPSHARD_URI" clicklog '{"listCollections": 1, "filter": {"name": {"$regex": "^clicks"}}}'
expect_equal "$(grep -o '"type" : "[a-z]*"' "$work/output")" '"type" : "collection"'
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
