#!/usr/bin/env bash
# The verbs for daily jobs, and what status and check tell an operator.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# gauge NAME: prints its value in the last output.
gauge() {
    sed -n "s/^appshard_$1{.*} //p" "$work/output"
}

expect 0 'at full retention: 260 collections, 520 indexes and 780 open files' appshard check
! grep -q Warning "$work/output" || fail 'the shipped layout draws a warning'
configure '[collection c]\nnamespace = d.c\nkey = uid\ntime_field = ts\nperiod = hour\nretain = 2d\nview = yes\n'
expect 0 '12,800 collections, 25,600 indexes and 38,400 open files' appshard check
expect_equal "$(grep -oE 'free cluster|M10|M20|64,000|max_union' "$work/output" | xargs)" 'free cluster M10 M20 max_union'
configure '[collection c]\nnamespace = d.c\ntime_field = ts\nperiod = day\n'
expect 0 'Without retain, each new period adds to it' appshard check

export APPSHARD_URI=$TEST_REPLICA_SET
server "$APPSHARD_URI" daily_test '{"dropDatabase": 1}' >/dev/null
server "$APPSHARD_URI" daily_test '{"insert": "c", "documents": [{"uid": "a", "n": 1, "ts": {"$date": "2001-02-03T04:05:06Z"}},
    {"uid": "a", "n": 2}, {"uid": "b", "n": 4}]}' >/dev/null
configure '[collection c]\nnamespace = daily_test.c\ntime_field = ts\nretain = 2d\nperiod = day\nview = yes
[query c.by_uid]\nkey = uid\nbuckets = 2\nfields = n\n'
expect 0 'one plain collection' appshard status c
expect 0 'are under the new layout' appshard adopt c

expect_equal "$(appshard count c) $(appshard count c '{"uid": "a"}' --json)" '3 { "count" : 2 }'
expect_equal "$(appshard aggregate c '[{"$group": {"_id": 0, "mean": {"$avg": "$n"}}}]')" '{ "_id" : 0, "mean" : 2.3333333333333335 }'
expect 4 'the pipeline: not a JSON array' appshard aggregate c '{"$limit": 1}'
expect 0 '"name" : "_id_"' appshard command c '{"listIndexes": "c"}'
expect 1 'has a write error' appshard command c '{"update": "c", "updates": [{"q": {}, "u": {"$nope": {}}}]}'

doubles='[ 0.1, 19.99, 100.0, -0.0, 1e+21, 2.5e-300, 1.7976931348623157e+308, 0.30000000000000004, 1234567890123456.0, 7, "\"0.10000000000000000555\\" ]'
expect 0 'Stored 1' appshard import c <<<"{\"uid\": \"c\", \"x\": $doubles}"
expect_equal "$(appshard find c '{"uid": "c"}' --projection '{"_id": 0, "x": 1}')" "{ \"x\" : $doubles }"

expect 0 'The oldest document is from 2001-02-03 04:05:06 UTC' appshard status c
expect 0 '' appshard status c --prometheus
expect_equal "$(gauge retired_collections) $(gauge view_complete) $(gauge retain_seconds) $(gauge last_purge_timestamp_seconds)" '1 1 172800 0'
[[ $(gauge oldest_document_age_seconds) -gt 700000000 && $(gauge retired_bytes) -gt 0 ]] || fail "$(cat "$work/output")"
started=$(date +%s)
expect 0 'It also deleted 1 document from retired collections' appshard purge c
expect 0 'No faults' appshard verify c
expect 0 '' appshard status c --prometheus
expect_equal "$(gauge last_verify_clean) $(gauge unfinished_documents) $(gauge oldest_document_age_seconds)" '1 0 '
[[ $(gauge last_purge_timestamp_seconds) -ge $started && $(gauge last_verify_timestamp_seconds) -ge $started ]] || fail "$(cat "$work/output")"

# Each alert rule of the manual names only gauges that exist.
gauges=$(grep -oE 'appshard_[a-z_]+' <(sed -n '/^groups:/,/^```/p' docs/operations.md) | sort -u)
expect_found 'gauges in the alert rules' "$gauges"
for name in $gauges; do
    grep -qF "{\"${name#appshard_}\"," tools/appshard/prometheus.c || fail "$name is no gauge"
done

expect 2 'delete needs a filter' appshard delete c
expect 4 'the filter' appshard delete c ''
expect 0 'would delete 1 document.' appshard delete c '{"uid": "a"}' --dry-run
expect_equal "$(appshard count c)" 3
expect 0 '"retired_holding" : 0, "retired_documents" : 1, "documents" : 1' appshard delete c '{"uid": "a"}' --json
expect 0 '"retired_documents" : 0, "documents" : 1' appshard delete c '{"uid": "c"}' --json
expect_equal "$(appshard count c) $(appshard count c_by_uid)" '1 1'

expect 5 'nothing was dropped' appshard drop c </dev/null
expect 5 'nothing was dropped' appshard drop c <<<no
expect_equal "$(appshard count c)" 1
expect 0 'is dropped' appshard drop c <<<yes
expect 0 'is dropped' appshard drop c --yes </dev/null
listed=$(server "$APPSHARD_URI" daily_test '{"listCollections": 1, "filter": {"name": {"$regex": "^c"}}}')
expect 0 '"firstBatch":[]' tr -d ' ' <<<"$listed"
server "$APPSHARD_URI" daily_test '{"dropDatabase": 1}' >/dev/null
