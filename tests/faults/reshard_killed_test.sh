#!/usr/bin/env bash
# The command is killed in each phase and run again, beside mixed calls. Then those calls are
# suspended for a whole reshard.
# shellcheck source=tests/faults/under_load.sh
. tests/faults/under_load.sh

layout() {
    configure "[collection clicks]\nnamespace = clicklog.clicks\n$1\n[query clicks.by_uid]\nkey = uid\nfields = ts\n$2\n"
}

# fail_point MODE DATA
fail_point() {
    server "$APPSHARD_URI" admin "{\"configureFailPoint\": \"failCommand\", \"mode\": $1, \"data\": {$2}}" >/dev/null
}

# kill_in PHASE COMMAND: a command of that phase is made slow, so that the kill falls within it.
kill_in() {
    appshard --uri "$APPSHARD_URI/?appName=to_be_killed" reshard clicks --rate 2000 &>"$work/resharder" &
    local resharder=$!
    fail_point '"alwaysOn"' "\"failCommands\": [\"$2\"], \"appName\": \"to_be_killed\", \"blockConnection\": true, \"blockTimeMS\": 150"
    until server "$APPSHARD_URI" clicklog '{"find": "appshard_layouts"}' | grep -q "\"phase\" : \"$1\""; do
        kill -0 "$resharder" || fail "it never reached $1: $(cat "$work/resharder")"
        sleep 0.05
    done
    if [[ $1 == copying ]]; then
        expect 5 'by another process' appshard reshard clicks
    fi
    sleep 0.4
    kill -KILL "$resharder"
    wait "$resharder" 2>/dev/null || true
    fail_point '"off"' ''
}

for APPSHARD_URI in "$TEST_REPLICA_SET" "$TEST_STANDALONE"; do
    export APPSHARD_URI
    layout '' 'buckets = 4'
    fill 6000
    start_load 100
    layout 'key = _id\nbuckets = 2' 'buckets = 8'
    kill_in copying insert
    if [[ $APPSHARD_URI == "$TEST_REPLICA_SET" ]]; then
        kill_in verifying find
        kill_in switching create
    else
        kill_in holding find
    fi
    # A waiting call may have finished the switch first.
    expect 0 ' layout' appshard reshard clicks
    expect 0 'is under this layout already' appshard reshard clicks

    kill -STOP "$load"
    layout 'key = _id\nbuckets = 4' 'buckets = 2'
    expect 0 'are under the new layout' appshard reshard clicks
    expect 0 dropped appshard reshard clicks --clean-up
    kill -CONT "$load"
    sleep 1
    stop_load
    expect 0 'reshard switched' appshard status clicks
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
done
