#!/usr/bin/env bash
# `appshard import` on the formats, encodings and mistakes that real files have.
# shellcheck disable=SC2016 # the dollar signs are Extended JSON's
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_STANDALONE
configure '[collection c]\nnamespace = import_test.c\ntime_field = ts\n[collection keyed]\nnamespace = import_test.keyed\nkey = uid\nbuckets = 2\n'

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
grep -q 'is stored as text' "$work/output" || fail 'no warning of a spelled number'
gives '{"id":"a", "n":1} {"id":"Total", "n":1}' 'id,n\na,1\nTotal,1\n'
grep -q 'line 3 starts with "Total"' "$work/output" || fail 'no warning of a row of sums'

day='{"ts":{"$date":"2026-12-25T08:00:00Z"}}'
for time in 2026-12-25T08:00:00Z '2026-12-25 8:00' 2026-12-25T09:30:00.000+01:30 1798185600 1798185600000 \
    '2026/12/25 08:00:00 UTC' 2026-12-25t03:00-0500; do
    gives "$day" "ts\n$time\n" --dates ts
done
gives "{\"a\":$day}" '{"a": {"ts": 1798185600}}' --dates 'x, a.ts'
gives '{"ts":"2026-12-25"}' 'ts\n2026-12-25\n'
grep -q 'line 2: the time field "ts" is text' "$work/output" || fail 'no warning of an undated document'
for time in 01/02/2026 2026-02-30 26-12-25 2026-12-25T24:00 20261225 202612250800 20261225080000 0 -5; do
    refuses "line 2: \"ts\" is $time" "ts\n$time\n" --dates ts
done
gives "$day" 'ts\n25/12/2026 09.00 +01\n' --dates ts --date-format '%d/%m/%Y %H.%M %z'
gives "$day" '{"ts": 2026122508}' --dates ts --date-format %Y%m%d%H
gives '{"ts":{"$date":"1970-01-01T00:01:00Z"}}' '{"ts": 60}' --dates ts --date-format %s
refuses 'must fit --date-format' 'ts\nDec 25\n' --dates ts --date-format '%b %d'
refuses 'must fit --date-format' 'ts\n12/2026\n' --dates ts --date-format '%m/%Y'
refuses 'must fit --date-format' 'ts\n25/12/26\n' --dates ts --date-format '%d/%m/%Y'
refuses 'must fit --date-format' 'ts\n31/02/2026\n' --dates ts --date-format '%d/%m/%Y'
expect 4 'ignores the zone' appshard import c "$work/input" --dates ts --date-format '%F %Z'
expect 2 'needs --dates' appshard import c "$work/input" --date-format %F

refuses 'an unlikely number of seconds' '{"ts": 20261225}' --dates ts
gives '{"n":"1234567890123456.789"}' 'n\n1234567890123456.789\n'
printf 'n\n123\n' | expect 0 'the collection has it as text, so a find by text misses these documents; delete them, and import again with --text n' appshard import c
refuses '--dates names "time", and the header has no such column' 'ts,n\n2026-12-25,1\n' --dates 'ts, time'
expect 2 'put > before its name' appshard export c out.jsonl
expect 2 'given twice' appshard import c "$work/input" --text a --text b

refuses '--skip-lines 2' 'Clicks\n\nid,n\n1,2\n'
refuses '--skip-lines 2' 'Clicks\nof December\nid,n\n1,2\n'
refuses 'column 2 has no name' 'Clicks,,x\nid,n,m\n'
refuses 'looks like data' '1,2\n3,4\n'
refuses 'name the same field' 'a,a.b\n1,2\n'
refuses 'cannot name a field' '$where,n\n1,2\n'
refuses 'line 4: the row has another number of cells' 'a,b\n"x\ny",1\n1,2,3\n'
refuses 'line 2: a quote is not closed' 'a,b\n"x,1\ny,2\n'
refuses 'line 2: a quote is not closed' 'a,b\n"x,1\n"y",2\n'
refuses '--encoding windows-1252' 'a\n\xE9\n'
refuses 'line 3: a cell has a NUL byte' 'name\nabc\nd\0e\n'
refuses 'give --text n' "n\n$(seq -s '\n' 1001)\n007\n"
refuses 'the JSON array does not end' '[{"a": 1},'
refuses 'line 2: expected a JSON object' '[{"a": 1},\n2]'
refuses 'save the sheet as CSV' 'PK\x03\x04\x14\0\0\0'
refuses 'document 2: the file is cut short' '\x0C\0\0\0\x10a\0\x01\0\0\0\0\x0C\0\0\0\x10a'
# Within a sound document, a nested one lacks its last byte, or has a field that runs past its end.
refuses 'the document is damaged' '\x14\0\0\0\x03a\0\x0C\0\0\0\x10b\0\x01\0\0\0x\0' --dates a.ts
refuses 'the document is damaged' '\x14\0\0\0\x04a\0\x0C\0\0\0\x10b\0\x01\0\0\0x\0'
refuses 'the document is damaged' '\x14\0\0\0\x03a\0\x0C\0\0\0\x12b\0\x01\0\0\0\0\0' --dates a.ts

# JSON loads however it is laid out, and no value changes on the way.
gives "$two" '{"id": "00123", "n": 1}{"id": "\\u00e9",\n"n": 2.5}'
gives "$two" '[{"id": "00123", "n": 1}]\n[]\n[{"id": "é", "n": 25e-1}]'
gives '{"a":{"$numberDecimal":"-20000000000000000000"}, "b":9223372036854775807}' '{"a": -20000000000000000000, "b": 9223372036854775807}'
gives '{"a":"😀 NaN", "b":[ {"$numberDouble":"NaN"}, {"$numberDouble":"-Infinity"} ]}' '{"a": "\\ud83d\\ude00 NaN", "b": [NaN,-Infinity]}'
gives '{"a":{"$type":"App.Click", "x":1}}' '{"a": {"$type": "App.Click", "x": 1}}'
gives '{"a":{"$regex":"x"}}' '{"a": {"$regex": "x"}}'
gives "$day" '{"ts": {"$date": "2026-12-25T16:00:00+08:00"}}'
expect_equal "$(appshard count c '{"ts": {"$type": "date"}}')" 1
gives "$day" '{"ts": {"$date": 1798185600000}}'
gives '{"a":{"$binary":{"base64":"AP8=", "subType":"80"}}}' '{"a": {"$type": "80", "$binary": "AP8="}}'
gives '{"a":{"$binary":{"base64":"ASNFZ4mrze8BI0VniavN7w==", "subType":"04"}}}' '{"a": {"$uuid": "01234567-89ab-cdef-0123-456789abcdef"}}'
for value in '"$numberDouble": "1,5"' '"$numberDouble": "1e999"' '"$numberInt": "2147483648"' '"$numberLong": 5' \
    '"$numberDecimal": "x"' '"$date": "2026-02-31T08:00:00Z"' '"$date": "2026-12-25T08:00:00"' '"$oid": "12"' \
    '"$binary": {"base64": "!", "subType": "00"}' \
    '"$regularExpression": {"pattern": "a", "options": "q"}' '"$timestamp": {"t": -1, "i": 0}' '"$minKey": 2'; do
    refuses 'line 2: "a" is a malformed $' "{}\n{\"a\": {$value}}\n"
done
refuses 'the key "uid" stands twice' '{"a": {"uid": 1, "b": 2, "uid": 3}}'
expect 4 'the key "a" stands twice' appshard count c '{"a": 1, "a": 2}'
refuses 'can hold 1e999' '{"a": 1e999}'
refuses 'can hold 1234' '{"a": 1234567890123456789012345678901234567}'
refuses 'half of a surrogate pair' '{"a": "\\ud83d"}'
refuses 'a key has a NUL' '{"a\\u0000b": 1}'
refuses '--encoding windows-1252' '{"a": "\xE9"}'
refuses 'line 1: text follows' '{"a": 1} b\n'
refuses 'line 2: not a JSON object' '{"a": 1}\n[WARN] b\n'
printf '[{"a": 1},\n {"a": [{"b": 1}, x]},\n {"a": 3}]' >"$work/array"
expect 0 '"stored" : 2, "rejected" : 1' appshard import c "$work/array" --rejects "$work/of-array" --json

# A table's first row must be a header, and a header is taken as it is written.
gives "$two" '00123,1\né,2.5\n' --columns 'id, n'
gives "$two" ',id,n\n0,00123,1\n7,é,2.5\n'
grep -q "left out as the rows' numbers" "$work/output" || fail 'no warning of a column that is left out'
refuses 'column 1 has no name' ',n\nDE,1\n'
gives '{"Avg. time":1, "a":{"b":2}, "a.b c":3, "No.":4}' 'Avg. time,a.b,a.b c,No.\n1,2,3,4\n'
gives '{"c":"DE", "2025":5, "2026-03-01":6, "q1":7}' 'c,2025,2026-03-01,q1\nDE,5,6,7\n'
gives '{"#":1, "id":"a"}' '#,id\n1,a\n'
refuses '"17" looks like data' 'web,17\napp,2.5\n'
refuses '"u1" looks like data' 'u1,web\nu22,app\n'
refuses 'if this text is no table' 'Jun 14 15:16:01 host a: one, two\nJun 9 06:06:20 host b: three\n'
refuses 'looks like a comment' '# exported today, all sites\nuid,n\nu1,5\n'
refuses "a type of mongoimport's" 'uid.string(),n.int32()\n123,4\n'
swallowing='id\tq\na\t"red\nb\ttv 40"\n'
refuses 'line 2: a quote makes one cell of lines' "$swallowing"
refuses 'line 2: a quote makes one cell of lines' 'id,q\na,"red\nb,plain\nc,tv 40"\n'
gives '{"id":"a", "q":"\"red"} {"id":"b", "q":"tv 40\""}' "$swallowing" --quotes literal
gives '{"id":"a", "q":"red\nb\ttv 40"}' "$swallowing" --quotes standard
gives '{"id":"a", "q":"Main Street\nBonn, DE"}' 'id,q\na,"Main Street\nBonn, DE"\n'
printf 'UID\na\n' | expect 0 'no document has the key "uid"' appshard import keyed
printf '{"n": 1}\n{"uid": "a"}\n' | expect 0 Stored appshard import keyed
! grep -q warning "$work/output" || fail 'a warning, though a document has the key'

# gzip is read, whatever is in it, and other packed files are named.
in_two_members() {
    split -l 1 --filter=gzip
}
as_packed_utf16() {
    iconv -t UTF-16 | gzip
}
THROUGH=gzip gives "$two" "$lines"
THROUGH=in_two_members gives "$two" 'id,n\n00123,1\né,2.5\n'
THROUGH=as_packed_utf16 gives "$two" "$lines"
THROUGH=gzip gives '{"a":1}' '\x0C\0\0\0\x10a\0\x01\0\0\0\0'
seq 30000 | sed 's/.*/{"n": &}/' | gzip >"$work/many.jsonl.gz"
expect 0 'Stored 30,000' appshard import c "$work/many.jsonl.gz"
head -c -4 "$work/many.jsonl.gz" | expect 4 'the gzip file is cut short' appshard import c
(head -c -8 "$work/many.jsonl.gz" && echo 12345678) | expect 4 'the gzip file is damaged' appshard import c
tar -cz -C "$work" array | expect 4 'a tar archive' appshard import c
refuses 'a bzip2 file' 'BZh91AY&SY\x01'
refuses 'an xz file' '\xFD7zXZ\0\0\x04'
refuses 'a zstd file' '\x28\xB5\x2F\xFD\x04\x58'

printf '{"_id": 1}\n{"_id": \n{"_id": 1}\n{"_id": 2}\n' >"$work/mixed"
expect 0 '"stored" : 2, "rejected" : 2' appshard import c "$work/mixed" --rejects "$work/rejects" --json
expect_equal "$(cut -d , -f 1 "$work/rejects" | xargs)" '{ line : 2 { line : 3'
expect 2 'exists already' appshard import c "$work/mixed" --rejects "$work/mixed"
# The server reports a duplicate only after later lines were sent, and here the disk is full by then.
printf '{"_id": 1}\n{"_id": 3}\n' >"$work/duplicate"
expect 4 'some later ones may be stored too' bash -o pipefail -c \
    '(trap "" XFSZ; ulimit -f 0; appshard import c "$1" --rejects "$1.rejects" 2>&1) | cat' - "$work/duplicate"

gives '{"id":"x"}' 'id\nx\n'
printf 'id,n\n7,1,surplus\n8,1\n' >"$work/bad-first"
expect 0 '"id" is read as a number' appshard import c "$work/bad-first" --rejects "$work/of-bad-first"
gives '{"id":"a", "n":1} {"id":"\u001a", "n":2}' 'id,n\na,1\n\x1A,2\n\x1A'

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

# Two texts of a column that become one number.
printf 'v\n1.1\n2\n1.10\n' >"$work/versions.csv"
expect 0 'become the same number' appshard import c "$work/versions.csv"
