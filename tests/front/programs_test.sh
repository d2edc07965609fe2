#!/usr/bin/env bash
# A program in Node.js, mongosh and MongoDB's tools, through the front on the shipped layout.
# shellcheck disable=SC2016 # the dollar signs are MongoDB's
# shellcheck source=tests/front/front.sh
. tests/front/front.sh

modules=$(tools/server/find-node-tools.sh)
PATH=$PATH:$modules/.bin:$(tools/server/find-tools.sh)
export APPSHARD_CONFIG=$PWD/shard.ini APPSHARD_URI=$TEST_REPLICA_SET
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
expect 0 '' appshard init clicks
start_front "$APPSHARD_URI"

expect 0 'All is as expected' env NODE_PATH="$modules" node tests/front/program.js "$front"

clicklog --print 5000 >"$work/clicks.jsonl"
expect 0 '5000 document(s) imported' mongoimport --uri "$front" -d clicklog -c clicks "$work/clicks.jsonl"
expect 0 '' mongodump --uri "$front" -d clicklog -c clicks --archive="$work/archive"
appshard export clicks --sort '{"_id": 1}' >"$work/before"
expect 0 '5000 document(s) restored' mongorestore --uri "$front" --drop --archive="$work/archive"
appshard export clicks --sort '{"_id": 1}' | cmp - "$work/before"
expect 0 'compared 5,000 documents with 5,000 rows' appshard verify clicks

# The setting keeps mongosh from reporting to its makers.
mkdir -p "$work/.mongodb/mongosh"
echo '{"enableTelemetry": false, "disableGreetingMessage": true, "updateURL": "", "snippetIndexSourceURLs": "", "snippetAutoload": false}' >"$work/.mongodb/mongosh/config"
expect 0 'clicks,system.views 5001 5001 _id_' env HOME="$work" MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING=1 mongosh --quiet "$front/clicklog" --eval '
    db.clicks.insertOne({uid: "shell", ts: new Date()});
    print(db.getCollectionNames().join(), db.clicks.find().toArray().length, db.clicks.stats().count,
          db.clicks.aggregate([{$indexStats: {}}]).toArray().map(index => index.name).join());'
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
