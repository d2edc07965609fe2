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

# run_and_measure VERB: runs the job on the clicks, prints its figures, and sets peak_megabytes.
run_and_measure() {
    local started=$SECONDS job peak
    appshard "$1" clicks --json >"$work/report" &
    job=$!
    while peak=$(awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$job/status" 2>/dev/null) && [[ -n $peak ]]; do
        peak_megabytes=$peak
        sleep 0.2
    done
    wait "$job" || fail "$1 failed"
    echo "  $clicks clicks in $((SECONDS - started)) s and $peak_megabytes MB; $(grep -oE '"switch_seconds" : [0-9.]{1,5}' "$work/report")"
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
