# shellcheck shell=bash
# What the scripts that test the front share.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export TMPDIR=$work
fronts=()
trap 'kill "${fronts[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# start_front SERVER_URI: serves $APPSHARD_CONFIG on a free port, and sets $front to the URI.
start_front() {
    local output=$work/front${#fronts[@]}
    appshard serve --uri "$1" --port 0 >"$output" &
    fronts+=($!)
    wait_until 'the front' test -s "$output"
    # shellcheck disable=SC2034 # the scripts read it
    front=$(head -n 1 "$output")
}
