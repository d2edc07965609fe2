# shellcheck shell=bash
# Fills the click log and runs mixed calls on it, for the scripts that test a job under load.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

load=
trap '[[ -z $load ]] || kill -KILL "$load"; rm -rf "$work"' EXIT

# fill CLICKS
fill() {
    clicks=$1
    # The transaction of a killed or suspended process holds its locks until this limit ends it.
    if [[ -z ${RESHARD_CLICKS:-} ]]; then
        server "$APPSHARD_URI" admin '{"setParameter": 1, "transactionLifetimeLimitSeconds": 3}' &>/dev/null || true
    fi
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
    expect 0 'are ready' appshard init clicks
    clicklog --print "$clicks" | expect 0 Stored appshard import clicks
}

# start_load CALLS_PER_SECOND: the load keeps the configuration that it starts with.
start_load() {
    "$BUILD/tests/faults/load" "$clicks" "$1" >"$work/load" 2>&1 &
    load=$!
    until grep -q running "$work/load"; do
        kill -0 "$load" || fail "$(cat "$work/load")"
        sleep 0.1
    done
}

stop_load() {
    local status=0
    kill "$load"
    wait "$load" || status=$?
    load=
    [[ $status -eq 0 ]] || fail "$(cat "$work/load")"
    echo "  $(tail -n 1 "$work/load")"
    expect 0 'No faults' appshard verify clicks
}
