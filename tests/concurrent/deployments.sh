#!/usr/bin/env bash
# Runs the concurrent test on each deployment in turn, and starts the servers for it.
# Usage: deployments.sh WORD FIRST_SEED   the deployments whose kind has the word
#   CONCURRENT_LONG   the long mode
#   STEPS, SEEDS      the size of a history, and how many seeds to run, in place of the mode's
#   LAYOUT            only this layout of layouts.ini, `plain` or `mirror`
set -euo pipefail

only=$1
first_seed=$2
ran=0
failed=0

# A commit that a fail point has rejected leaves its transaction open, and its documents locked, for
# the transaction's lifetime.
export SERVER_TRANSACTION_SECONDS=3

# run_on KIND QUICK_STEPS LONG_STEPS LONG_SEEDS
run_on() {
    local kind=$1 steps=$2 seeds=1
    [[ $kind == *"$only"* ]] || return 0
    if [[ -n ${CONCURRENT_LONG:-} ]]; then
        steps=$3
        seeds=$4
    fi
    echo "concurrent: $kind"
    ran=$((ran + 1))
    # shellcheck disable=SC2016 # the inner shell expands the URIs, which exist only there
    env -u APPSHARD_URI -u APPSHARD_CONFIG tools/server/with-servers.sh "SERVER=$kind" -- bash -c \
        'exec "$0" "$1" "$SERVER${SERVER_SECOND_MONGOS:+,${SERVER_SECOND_MONGOS#mongodb://}}" "${@:2}"' \
        "${BUILD:-build}/tests/concurrent" tests/concurrent/layouts.ini "${STEPS:-$steps}" "$first_seed" \
        "${SEEDS:-$seeds}" ${LAYOUT:+"$LAYOUT"} || failed=$((failed + 1))
}

run_on standalone 300 1200 3
run_on three-nodes 144 432 3
run_on two-mongos-cluster 96 216 3

echo "$((ran - failed)) passed, $failed failed"
[[ $failed -eq 0 && $ran -gt 0 ]]
