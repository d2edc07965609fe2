# shellcheck shell=bash
# The click log with mixed calls running beside, for the scripts that change it meanwhile.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

load=
trap '[[ -z $load ]] || kill -KILL "$load"; rm -rf "$work"' EXIT

# fill CLICKS
fill() {
    clicks=$1
    # The transaction of a killed or sleeping process holds its locks for this long.
    [[ -n ${RESHARD_CLICKS:-} ]] || server "$APPSHARD_URI" admin '{"setParameter": 1, "transactionLifetimeLimitSeconds": 3}' &>/dev/null || true
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
    expect 0 'are ready' appshard init clicks
    clicklog --print "$clicks" | expect 0 Stored appshard import clicks
}

# start_load CALLS_PER_SECOND: it keeps the configuration that is there now.
start_load() {
    "$BUILD/tests/faults/load" "$clicks" "$1" >"$work/load" 2>&1 &
    load=$!
    until grep -q running "$work/load"; do
        kill -0 "$load" || fail "$(cat "$work/load")"
        sleep 0.1
    done
}

stop_load() {
    kill "$load"
    wait "$load" || { load= && fail "$(cat "$work/load")"; }
    load=
    echo "  $(tail -n 1 "$work/load")"
    expect 0 'No faults' appshard verify clicks
}
