#!/usr/bin/env bash
# `appshard analyze` on made-up documents and on real clicks, and the reports of status and explain.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# flags SOURCE KEY OPTION...: prints the flags that the analysis gives the key.
flags() {
    appshard analyze --json "$@" | grep -oE '"flags" : \[[^]]*' | tr -d '",' | cut -c 11- | xargs
}

seq 20000 | awk '{ printf "{\"n\": %d, \"down\": %d, \"uid\": \"u%d\", \"region\": \"r%d\", \"odd\": %s}\n", 10000000 + $1, -$1, $1 * 7919 % 5003, $1 % 3,
    $1 % 50 == 0 ? "[1]" : $1 % 7 == 0 ? "null" : $1 % 3 == 0 ? "\"</pre><script>x</script>\"" : $1 * 31 % 1009 }' >"$work/made.jsonl"
expect_equal "$(flags "$work/made.jsonl" n)" 'rising uneven_charsum'
expect_equal "$(flags "$work/made.jsonl" down)" 'falling uneven_charsum'
expect_equal "$(flags "$work/made.jsonl" region)" few_values
expect_equal "$(flags "$work/made.jsonl" odd)" 'arrays hot_value missing mixed_types'
expect_equal "$(flags "$work/made.jsonl" Uid)" absent
expect 0 'poor  region' appshard analyze "$work/made.jsonl" uid region
expect_equal "$(grep -c '^key = ' "$work/output")" 1
expect 0 '"cardinality" : 5003' appshard analyze "$work/made.jsonl" uid --json
expect 0 'Verdict: a good key' appshard analyze "$work/made.jsonl" uid
expect 0 'buckets = 2, 128' appshard analyze "$work/made.jsonl" 'region, uid' --json
expect 0 'is an estimate' appshard analyze "$work/made.jsonl" uid --sample 5000
estimate=$(grep -oE -m 1 'about [0-9,]+' "$work/output" | tr -dc 0-9)
[[ $estimate -gt 4500 && $estimate -lt 5500 ]] || fail "5003 values were estimated as $estimate"
expect 2 'is no field' appshard analyze "$work/made.jsonl" '$where'
expect 4 'has no documents' appshard analyze - uid </dev/null
expect 4 'cannot read absent.jsonl' appshard analyze absent.jsonl uid

expect 0 wrote appshard analyze "$work/made.jsonl" odd --html "$work/page.html"
expect_equal "$(grep -c '<script' "$work/page.html" || true) $(grep -o '<svg' "$work/page.html" | wc -l)" '0 3'
grep -q '&#60;script&#62;' "$work/page.html" || fail 'the value is not on the page'

# The proposed section must load, and must target the range filter that the report counted.
printf '{"uid": "u1"}\n{"uid": {"$gte": "u20", "$lt": "u21"}}\n{"uid": {"$lt": "u2"}}\n{"n": 1}\n' >"$work/filters"
expect 0 'Ranges would target 75% of the filters, and a hash 25%' appshard analyze "$work/made.jsonl" uid --filters "$work/filters" --buckets 8
configure "$(sed -n '/^\[collection/,$p' "$work/output")"
expect 0 'routing      targeted' appshard explain NAME '{"uid": {"$lt": "u2"}}'

export APPSHARD_URI=$TEST_REPLICA_SET
configure '[collection split]\nnamespace = analyze_test.split\nkey = uid\nbuckets = 2\n[collection plain]\nnamespace = analyze_test.plain\n'
expect 0 Stored appshard import split "$work/made.jsonl"
expect_equal "$(flags split n --sample 5000)" 'rising uneven_charsum'
expect 0 'appshard_table_documents{namespace="analyze_test.split",table="split"} 20000' appshard status --prometheus
expect_equal "$(grep -c 'TYPE appshard_table_documents' "$work/output")" 1
expect 0 'examined     4 documents' appshard explain split '{"uid": "u7"}' --update '[{"$set": {"a": 1}}]' --run
expect 0 scatter-gather appshard explain split --pipeline '[{"$match": {"n": 1}}]'

clicks=../shared/data/usagov-clicks.jsonl
if [[ -r $clicks ]]; then
    expect_equal "$(flags $clicks g) / $(flags $clicks nk) / $(flags $clicks t | grep -o rising)" 'hot_value missing / few_values missing / rising'

    # The figures must equal those of the server's own analyzeShardKey on the same documents.
    expect 0 Stored appshard import plain $clicks
    for key in g nk t; do
        server "$APPSHARD_URI" analyze_test "{\"createIndexes\": \"plain\", \"indexes\": [{\"key\": {\"$key\": 1}, \"name\": \"$key\"}]}" >/dev/null
        server "$APPSHARD_URI" admin "{\"analyzeShardKey\": \"analyze_test.plain\", \"key\": {\"$key\": 1}, \"readWriteDistribution\": false}" >"$work/theirs"
        appshard analyze analyze_test.plain $key --json >"$work/ours"
        theirs=$(grep -oE '"(numDistinctValues|frequency)" : [0-9]+' "$work/theirs" | cut -d ' ' -f 3 | xargs)
        expect_equal "$(grep -oE '"(cardinality|documents)" : [0-9]+' "$work/ours" | tail -n +2 | cut -d ' ' -f 3 | xargs)" "$theirs"
        echo "  5 most frequent and cardinality of $key agree ($theirs); correlation $(grep -ohE '[Cc]orrelation(Coefficient)?" : -?[0-9.]{1,5}' "$work/ours" "$work/theirs" | cut -d ' ' -f 3 | xargs)"
    done
else
    echo "Skipped in part, because $clicks is absent."
fi
server "$APPSHARD_URI" analyze_test '{"dropDatabase": 1}' >/dev/null
