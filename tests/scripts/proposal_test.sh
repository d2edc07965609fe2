#!/usr/bin/env bash
# `appshard analyze` proposes a whole layout from the program's queries.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# propose QUERIES OPTION...: leaves the proposal in the output, and as the configuration.
propose() {
    printf '%s\n' "$1" >"$work/queries"
    expect 0 '' appshard analyze "$work/clicks.jsonl" --queries "$work/queries" "${@:2}"
    cp "$work/output" "$work/proposal"
    export APPSHARD_CONFIG=$work/proposal
}

settings() {
    grep -E '^(time_field|retain|period|view|key|hash|buckets|fields|index) ' "$1" | xargs -d '\n'
}

clicklog --print 20000 >"$work/clicks.jsonl"
narrow='{"filter": {"uid": "a"}, "sort": {"ts": -1}, "projection": {"uid": 1, "ts": 1, "channel": 1, "ad_id": 1}}'

# The click log gets the shipped layout, with the hash that spreads its uids evenly.
propose "$narrow" --retain 2d
expect_equal "$(settings "$work/proposal")" "$(settings shard.ini | sed s/charsum/xxh3/)"
expect 0 'clicks_by_uid, covered' appshard --config <(sed s/NAME/clicks/ "$work/proposal") explain clicks '{"uid": "a"}' --projection '{"channel": 1}'
grep -q 'under a million documents' "$work/proposal" || fail 'a small collection is to be split'

# A key with few values gets no table, and a wide field is not copied.
propose "$narrow"'
{"filter": {"ad_id": {"$in": [1, 2]}, "country": "DE"}, "projection": {"url": 1, "referrer": 1, "cookie": 1, "user_agent": 1}}
{"filter": {"channel": "web"}}' --retain 6h
expect_equal "$(grep -E '^(period|\[query|fields)' "$work/proposal" | xargs -d '\n')" \
    'period = hour [query NAME.by_ad_id] fields = ad_id, ts, country [query NAME.by_uid] fields = uid, ts, channel, ad_id'
grep -q 'and read the log: 1 of 3' "$work/proposal" || fail "$(cat "$work/proposal")"

propose '{"filter": {"uid": "a"}}'
grep -q 'Most queries read whole documents' "$work/proposal" || fail "$(cat "$work/proposal")"
grep -qF 'Give it the index { "uid" : 1 }' "$work/proposal" || fail "$(cat "$work/proposal")"
propose '{"filter": {"channel": "web"}}'
expect_equal "$(grep -vc '^#' "$work/proposal" || true)" 0

# A field's name stays text.
propose '{"filter": {"uid": "a", "x\nretain = 1h": 1}, "projection": {"a, b": 1}}'
expect 0 '"fields" : [ "_id", "ts", "uid" ]' appshard check --json
! grep -q retain_hours "$work/output" || fail 'a name became a setting'

echo '{"uid": "a"}' >"$work/bare"
expect 2 'query 1 must be such as' appshard analyze "$work/clicks.jsonl" --queries "$work/bare"
expect 2 'retain: ' appshard analyze "$work/clicks.jsonl" --queries "$work/queries" --retain soon
expect 2 'give keys to judge' appshard analyze "$work/clicks.jsonl"
expect 2 'needs a collection' appshard analyze "$work/clicks.jsonl" --profile
expect 0 'The proposed shard.ini' appshard analyze "$work/clicks.jsonl" --queries "$work/queries" --html -

export APPSHARD_URI=$TEST_REPLICA_SET
configure '[collection clicks]\nnamespace = proposal_test.clicks\n'
server "$APPSHARD_URI" proposal_test '{"dropDatabase": 1}' >/dev/null
expect 0 Stored appshard import clicks "$work/clicks.jsonl"
expect 4 'setProfilingLevel' appshard analyze clicks --profile
server "$APPSHARD_URI" proposal_test '{"profile": 2}' >/dev/null
server "$APPSHARD_URI" proposal_test "{\"find\": \"clicks\", ${narrow#\{}" >/dev/null
server "$APPSHARD_URI" proposal_test '{"count": "clicks", "query": {"uid": "b"}}' >/dev/null
server "$APPSHARD_URI" proposal_test '{"profile": 0}' >/dev/null
expect 0 'Queries: 2. A query table would serve 2, and answer 2 alone' appshard analyze clicks --profile --retain 2d
expect_equal "$(settings "$work/output")" "$(settings shard.ini | sed s/charsum/xxh3/)"
expect 0 'Give it the index' appshard analyze clicks --profile
server "$APPSHARD_URI" proposal_test '{"createIndexes": "clicks", "indexes": [
    {"name": "ttl", "key": {"ts": 1}, "expireAfterSeconds": 8640000},
    {"name": "covering", "key": {"uid": 1, "ts": -1, "channel": 1, "ad_id": 1, "url": 1}}]}' >/dev/null
expect 0 'period = week' appshard analyze clicks --profile
expect_equal "$(grep -c -e 'Give it the index' -e 'Give --retain' "$work/output") $(grep -c -e 'retain = 100d' -e '^.query' "$work/output")" '0 2'
server "$APPSHARD_URI" proposal_test '{"profile": 2}' >/dev/null
server "$APPSHARD_URI" proposal_test "{\"insert\": \"clicks\", \"documents\": [$(printf '{}, %.0s' {1..19}){}]}" >/dev/null
server "$APPSHARD_URI" proposal_test '{"profile": 0}' >/dev/null
expect 0 'index = uid, ts, channel, ad_id' appshard analyze clicks --profile
expect_equal "$(grep -c '^.query' "$work/output")" 0
server "$APPSHARD_URI" proposal_test '{"dropDatabase": 1}' >/dev/null
