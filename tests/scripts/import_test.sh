#!/usr/bin/env bash
# `appshard import` on the formats, encodings and mistakes that real files have.
# shellcheck disable=SC2016 # the dollar signs are Extended JSON's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_STANDALONE
configure '[collection c]\nnamespace = import_test.c\ntime_field = ts\n'

# gives EXPECTED TEXT OPTION...: importing TEXT, with printf's escapes, stores the documents EXPECTED.
# THROUGH may name a command that converts the text first.
gives() {
    local expected=$1
    server "$APPSHARD_URI" import_test '{"delete": "c", "deletes": [{"q": {}, "limit": 0}]}' >/dev/null
    printf '%b' "$2" | ${THROUGH:-cat} >"$work/input"
    expect 0 Stored appshard import c "$work/input" "${@:3}"
    expect_equal "$(appshard find c --projection '{"_id": 0}' | sed 's/ : /:/g; s/{ /{/g; s/ }/}/g' | paste -sd ' ')" "$expected"
}

# refuses WORDS TEXT OPTION...: importing TEXT fails as bad input, with those words in the message.
refuses() {
    printf '%b' "$2" >"$work/input"
    expect 4 "$1" appshard import c "$work/input" "${@:3}"
}

two='{"id":"00123", "n":1} {"id":"é", "n":2.5}'
lines='{"id": "00123", "n": 1}\n{"id": "é", "n": 2.5}\n'
gives "$two" "$lines"
gives "$two" '\xEF\xBB\xBF\r\n{"id": "00123", "n": 1}\r\r{"id": "é", "n": 2.5}'
gives "$two" '[{"id": "00123", "n": 1},\n {"id": "é", "n": 2.5}]\n'
gives "$two" '{\n  "id": "00123",\n  "n": 1\n}\n{\n  "id": "é",\n  "n": 2.5\n}'
gives "$two" 'id,n\n00123,1\né,2.5\n'
gives "$two" 'sep=;\r\n"id";"n";\r\n"00123";1;\r\n;;\r\n\r\né;2.5;'
gives "$two" 'id\tn\r00123\t1\ré\t2.5\r'
gives "$two" 'Clicks\n\nid,n\n00123,1\né,2.5\n' --skip-lines 1
gives "$two" 'id,n\n00123,1\n\xE9,2.5\n' --encoding windows-1252
THROUGH='iconv -t UTF-16' gives "$two" 'id\tn\r\n00123\t1\r\né\t2.5\r\n'
THROUGH='iconv -t UTF-16BE' gives "$two" "$lines"

gives '{"id":"123"} {"id":"00123"} {"id":"12E4"}' 'id\n123\n00123\n12E4\n'
gives '{"id":"1", "big":"99999999999999999999", "ok":true}' 'id,big,ok,none\n1,99999999999999999999,TRUE,\n' --text id
gives '{"a":{"x":1, "y":3}, "b":"5\" disk"} {"b":"two\nlines, \"quoted\""}' 'a.x,b,a.y\n1,5" disk,3\n,"two\nlines, ""quoted""",\n'
gives '{"price":"1.234,50"}' 'price;\n1.234,50;\n'
grep -q 'look like numbers are stored as text' "$work/output" || fail 'no warning of a spelled number'
gives '{"id":"a", "n":1} {"id":"Total", "n":1}' 'id,n\na,1\nTotal,1\n'
grep -q 'line 3 starts with "Total"' "$work/output" || fail 'no warning of a row of sums'

day='{"ts":{"$date":"2026-12-25T08:00:00Z"}}'
for time in 2026-12-25T08:00:00Z '2026-12-25 8:00' 2026-12-25T09:30:00.000+01:30 1798185600; do
    gives "$day" "ts\n$time\n" --dates ts
done
gives "{\"a\":$day}" '{"a": {"ts": 1798185600}}' --dates 'x, a.ts'
gives '{"ts":"2026-12-25"}' 'ts\n2026-12-25\n'
grep -q 'line 2: the time field "ts" is text' "$work/output" || fail 'no warning of an undated document'
for time in 01/02/2026 2026-02-30 20261225 1798185600000; do
    refuses "line 2: \"ts\" is $time" "ts\n$time\n" --dates ts
done

refuses 'an unlikely number of seconds' '{"ts": 20261225}' --dates ts
gives '{"n":"1234567890123456.789"}' 'n\n1234567890123456.789\n'
printf 'n\n123\n' | expect 0 'the collection has it as text; --text n' appshard import c
refuses '--dates names "time", and the header has no such column' 'ts,n\n2026-12-25,1\n' --dates 'ts, time'
expect 2 'put > before its name' appshard export c out.jsonl
expect 2 'given twice' appshard import c "$work/input" --text a --text b

refuses '--skip-lines 2' 'Clicks\n\nid,n\n1,2\n'
refuses '--skip-lines 2' 'Clicks\nof December\nid,n\n1,2\n'
refuses 'column 2 has no name' 'Clicks,,x\nid,n,m\n'
refuses 'looks like data' '1,2\n3,4\n'
refuses 'name the same field' 'a,a.b\n1,2\n'
refuses 'cannot name a field' '$where,n\n1,2\n'
refuses 'line 4: the row has 3 cells' 'a,b\n"x\ny",1\n1,2,3\n'
refuses 'line 2: a quote is not closed' 'a,b\n"x,1\ny,2\n'
refuses 'line 2: a quote is not closed' 'a,b\n"x,1\n"y",2\n'
refuses '--encoding windows-1252' 'a\n\xE9\n'
refuses 'line 3: a cell has a NUL byte' 'name\nabc\nd\0e\n'
refuses 'give --text n' "n\n$(seq -s '\n' 1001)\n007\n"
refuses 'the JSON array does not end' '[{"a": 1},'
refuses 'line 2: expected a JSON object' '[{"a": 1},\n2]'
refuses gunzip '\x1F\x8B\x08\0\0\0\0\0'
refuses 'save the sheet as CSV' 'PK\x03\x04\x14\0\0\0'
refuses 'document 2: the file is cut short' '\x0C\0\0\0\x10a\0\x01\0\0\0\0\x0C\0\0\0\x10a'

printf '{"_id": 1}\n{"_id": \n{"_id": 1}\n{"_id": 2}\n' >"$work/mixed"
expect 0 '"stored" : 2, "rejected" : 2' appshard import c "$work/mixed" --rejects "$work/rejects" --json
expect_equal "$(cut -d , -f 1 "$work/rejects" | xargs)" '{ line : 2 { line : 3'
expect 2 'exists already' appshard import c "$work/mixed" --rejects "$work/mixed"

# A signal ends the import between two lines, and every line before that point is stored.
last_line_is_stored() {
    [[ -n $(appshard find c '{"id": 1001}') ]]
}
mkfifo "$work/pipe"
appshard import c "$work/pipe" --json >"$work/report" 2>&1 &
importer=$!
# Opening a pipe only for writing would block for ever if the import had failed before opening it.
exec 3<>"$work/pipe"
printf 'id\n%s\n12' "$(seq 1001)" >&3
wait_until 'the import of the whole lines' last_line_is_stored
kill "$importer"
wait_until 'the end of the import' has_ended "$importer"
expect 130 '' wait "$importer"
exec 3>&-
grep -q '"stored" : 1001, "rejected" : 0, "stopped_at" : 1003' "$work/report" || fail "$(cat "$work/report")"

# Input that passes a size limit must be refused quickly and in little memory. The sanitizers need
# more memory than the cap allows.
capped() {
    if [[ -z ${SANITIZED:-} ]]; then
        ulimit -d 400000
    fi
    timeout --foreground 120 "$@"
}
endless() {
    printf '%b' "$1"
    tr '\0' "$2" </dev/zero
}
(expect 4 'longer than 32 MB' capped appshard import c < <(endless '{"a": "' x))
(expect 4 'does not end within 32 MB' capped appshard import c < <(endless '[{"a": "' x))
(expect 4 'not closed within 32 MB' capped appshard import c < <(printf 'a,b\n"'; yes "$(seq -s ' ' 200)"))
(expect 4 'line 1' capped appshard import c < <(yes '{"a":' | head -n 500000 | tr -d '\n'; yes '}' | head -n 500000 | tr -d '\n'))
(expect 3 'over the limit of 1 MB' capped appshard --config <(endless '' ';') check)
server "$APPSHARD_URI" import_test '{"dropDatabase": 1}' >/dev/null
