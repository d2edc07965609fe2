#!/usr/bin/env bash
# On MongoDB's own sharded cluster: placement, zones, a new shard, a reshard and the demo.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

export APPSHARD_URI=$TEST_CLUSTER
base='[collection clicks]\nnamespace = clicklog.clicks\n[query clicks.by_uid]\nkey = uid\nbuckets = 8\nfields = ts\n'

# shards_read COLLECTION FILTER [DATABASE]: the shards that a find reads, by the server's own explain.
shards_read() {
    server "$APPSHARD_URI" "${3:-clicklog}" "{\"explain\": {\"find\": \"$1\", \"filter\": $2}, \"verbosity\": \"queryPlanner\"}" |
        grep -oE '"shardName" : "[a-z]+' | cut -d '"' -f 4 | sort -u | xargs
}

configure "$base"
fill 3000
expect_equal "$(shards_read clicks '{}')" 'one two'
for uid in a b; do
    bucket=$(appshard explain clicks "{\"uid\": \"$uid\"}" --projection '{"ts": 1}' | awk '/^collections/ { print $2 }')
    shards_read "$bucket" "{\"uid\": \"$uid\"}"
done >"$work/read"
expect_equal "$(xargs <"$work/read")" 'two one'
expect 0 '"out_of_place":[]' tr -d ' ' <<<"$(appshard status clicks --json)"

# A changed zone and a new shard, under load.
start_load 50
configure "${base}[zone low]\ntable = clicks.by_uid\nbucket_range = 0-1\nshards = two\n"
expect 0 'clicks_by_uid_000 belongs on two' appshard status clicks
expect 0 'moved 4 collections' appshard balance clicks
expect_equal "$(shards_read clicks_by_uid_000 '{}') $(shards_read clicks_by_uid_003 '{}')" 'two one'
(
    probe=$BUILD/tools/server-probe mongod=${MONGOD:?}
    # shellcheck source=tools/server/servers.sh
    . tools/server/servers.sh
    start_shard "$SERVERS_FOLDER/third" three "${APPSHARD_URI##*:}"
)
expect 0 'moved 3 collections' appshard balance clicks
expect_equal "$(shards_read clicks_by_uid_003 '{}')" three
configure "${base/buckets = 8/buckets = 2}"
expect 0 'are under the new layout' appshard reshard clicks
expect_equal "$(shards_read clicks_by_uid_g2_001 '{}')" three
stop_load

# Key ranges, business values and the newest period; collections that are made later go there too.
configure '[collection a]\nnamespace = zones.a\nkey = region\nbounds = "eu"\nbounds = "us"
[collection b]\nnamespace = zones.b\nsplit_field = channel\nsplit_values = web, app
[collection c]\nnamespace = zones.c\ntime_field = ts\nperiod = day
[zone europe]\ntable = a\nkey_from = "eu"\nkey_to = "us"\nshards = three
[zone web]\ntable = b\nvalues = web\nshards = two
[zone hot]\ntable = c\nnewest_periods = 2\nshards = one\n[zone cold]\ntable = c\nshards = two\n'
expect 0 'are ready' appshard init
expect 0 'Stored 2' appshard import c --dates ts <<<$'{"ts": "2001-02-03"}\n{"ts": "2999-02-03"}'
expect_equal "$(for name in a_001 b_web c_29990203 c_20010203; do shards_read $name '{}' zones; done | xargs)" 'three two one two'
sed -i 's/shards = three/shards = four/' "$APPSHARD_CONFIG"
expect 3 'names the shard "four"' appshard balance a

configure "$base"
expect 0 'Every rung gave the same rows' clicklog 2000
