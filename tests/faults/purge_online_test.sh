#!/usr/bin/env bash
# A purge and a repair beside mixed calls, and a purge that is killed.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

for APPSHARD_URI in "$TEST_REPLICA_SET" "$TEST_STANDALONE"; do
    export APPSHARD_URI
    for period in none day; do
        configure "[collection clicks]\nnamespace = clicklog.clicks\ntime_field = ts\nretain = 9d\n[query clicks.by_uid]\nkey = uid\nbuckets = 4\nfields = ts\nperiod = $period\n"
        fill 3000
        seq 4000 | sed 's/.*/{"uid": "old&", "ts": "2001-02-03"}/' | expect 0 Stored appshard import clicks --dates ts
        start_load 200
        appshard purge clicks --rate 1000 >/dev/null &
        sleep 1
        kill -KILL $!
        wait $! 2>/dev/null || true
        expect 0 removed appshard purge clicks
        expect 0 '"uid"' appshard find clicks
        ! grep -q '"old' "$work/output" || fail 'an expired click is left'
        expect 0 'compared' appshard repair clicks
        stop_load
    done
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
done
