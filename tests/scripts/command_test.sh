#!/usr/bin/env bash
# The appshard command, as a user meets it.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

uid=AB4A821C5DB3930C32A34000799F2D710E36

# With the shipped shard.ini and no server.
expect 0 'Examples:' appshard --help
expect 0 'Usage: appshard import' appshard import --help
expect 0 'appshard 1.' appshard --version
expect 0 'clicks_by_uid_000 ... clicks_by_uid_255 (256)' appshard check
expect 0 '"collections" : [ "clicks_by_uid_235" ]' appshard explain clicks "{\"uid\": \"$uid\"}" --json
expect 0 'clicks_by_uid, covered' appshard explain clicklog.clicks '{"uid": "a"}' --projection='{"ts": 1}'
expect 2 'Usage:' appshard
expect 2 'unknown verb "chek"' appshard chek
expect 2 'check takes no --limit' appshard check --limit 1
expect 2 '"click" is neither a section' appshard explain click
expect 2 '--limit takes a whole number' appshard explain clicks --limit ten
expect 3 'cannot read absent.ini' appshard --config absent.ini check
expect 4 'the filter: text follows' appshard explain clicks '{} {}'
expect 3 'the URI is not valid' appshard --uri 'mongodb://me:s3cret@@127.0.0.1:x' status
! grep -q s3cret "$work/output" || fail 'a password was printed'

export APPSHARD_URI=$TEST_REPLICA_SET
configure '[collection c]\nnamespace = command_test.c\n[query c.by_uid]\nkey = uid\nbuckets = 8\nfields = n\n'
server "$APPSHARD_URI" command_test '{"dropDatabase": 1}' >/dev/null
expect 6 'cannot reach the server' appshard --uri "$APPSHARD_URI/?replicaSet=absent&serverSelectionTimeoutMS=100" find c
expect 0 '9 collections are ready; 9 were made now' appshard init
expect 0 '0 were made now' appshard init c

printf '{"_id": 1, "uid": "a", "n": 1}\r\n\n{"_id": 2, "uid": "a", "n": 2, "x": "é"}' >"$work/good"
expect 0 'Stored 2 documents' appshard import c "$work/good"
expect_equal "$(appshard find c '{"uid": "a"}' --sort '{"n": -1}' --limit 1)" '{ "_id" : 2, "uid" : "a", "n" : 2, "x" : "é" }'
expect_equal "$(appshard find c_by_uid '{"n": 2}')" '{ "_id" : 2, "uid" : "a", "n" : 2 }'

# Each bad line stops the import just before itself.
stored=2
for bad in '{"uid": ' '[1]' '{"a": 1} and text' '{"uid": [1]}' '{"_id": 1}'; do
    expect 4 'standard input: line 2:' appshard import c <<<$'{"uid": "b"}\n'"$bad"$'\n{"uid": "c"}'
    grep -q 'stored 1 document,' "$work/output" || fail "no count for $bad"
    stored=$((stored + 1))
    expect_equal "$(appshard find c | wc -l) $(appshard find c_by_uid | wc -l)" "$stored $stored"
done
expect 4 'cannot read' appshard import c "$work/absent"
expect 4 'Is a directory' appshard import c "$work"

expect 0 '"buckets" : [ 0, 2, 5, 0, 0, 0, 0, 0 ]' appshard status c --json
server "$APPSHARD_URI" command_test '{"insert": "c", "documents": [{"uid": "z"}]}' >/dev/null
expect 0 'went around the library' appshard status
expect 1 'unknown operator' appshard find c "{\"n\": {\"\$nope\": 1}}"
sed -i 's/buckets = 8/buckets = 4/' "$APPSHARD_CONFIG"
expect 0 '"buckets" of query table by_uid differs' appshard find c
expect 5 'appshard reshard' appshard init c
server "$APPSHARD_URI" command_test '{"dropDatabase": 1}' >/dev/null

# The command leaves no file of the driver's counters behind.
env -u MONGOC_DISABLE_SHM appshard --version >/dev/null &
wait $!
[[ ! /dev/shm/mongoc-$! -nt $work/shard.ini ]] || fail 'the command left its counters'
