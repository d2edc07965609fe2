#!/usr/bin/env bash
# Every type survives MongoDB's own tools, in both directions.
# shellcheck disable=SC2016 # the dollar sign is Extended JSON's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

if ! tools=$(tools/server/find-tools.sh); then
    echo "Skipped, because MongoDB's tools are absent."
    exit 0
fi
export APPSHARD_URI=$TEST_STANDALONE
configure '[collection c]\nnamespace = round_trip.split_*\nkey = _id\nbuckets = 2\n'
mongo() {
    "$tools/mongo$1" --quiet --uri "$APPSHARD_URI" --db round_trip --collection plain "${@:2}"
}
exported() {
    appshard export "round_trip.split_$1" --sort '{"_id": 1}'
}

expect 0 'Stored 2' appshard import round_trip.split_first tests/data/every-type.jsonl
exported first >"$work/first"
cmp <(tr -s ' ' <"$work/first") <(tr -s ' ' <tests/data/every-type.jsonl) # libbson 2 writes [ ]
mongo import --file "$work/first"
mongo export --jsonFormat canonical >"$work/canonical"
mongo export --jsonFormat canonical --jsonArray --pretty >"$work/array"
mongo dump --out "$work"
for file in canonical array round_trip/plain.bson; do
    expect 0 'Stored 2' appshard import "round_trip.split_${#file}" "$work/$file"
    exported ${#file} | cmp - "$work/first"
done

# Relaxed JSON cannot tell a small int64 from an int32. So this import is compared with what
# mongoimport makes of the same file.
mongo export --jsonFormat relaxed >"$work/relaxed"
mongo import --drop --file "$work/relaxed"
expect 0 'Stored 2' appshard import round_trip.split_relaxed "$work/relaxed"
mongo export --jsonFormat canonical | expect 0 'Stored 2' appshard import round_trip.split_theirs
exported relaxed >"$work/ours"
expect_found 'exported documents' "$(cat "$work/ours")"
exported theirs | cmp - "$work/ours"

mongo export --type csv --fields id,text,int | expect 0 'Stored 1' appshard import round_trip.split_csv
expect 0 '"text" : "é \"q\"\n", "int" : { "$numberInt" : "7" }' exported csv
server "$APPSHARD_URI" round_trip '{"dropDatabase": 1}' >/dev/null
