#!/usr/bin/env bash
# Runs two copies of a command that starts servers and tests/run.sh. The copies share the tests out.
# Tests set fail points, so two cannot use one server at a time. They also wait a good deal.
# Usage: lanes.sh COMMAND...
set -uo pipefail

TEST_CLAIMS=$(mktemp -d)
export TEST_CLAIMS
lanes=()

trap 'kill "${lanes[@]}" 2>/dev/null; wait; rm -rf "$TEST_CLAIMS"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

for _ in 1 2; do
    "$@" &
    lanes+=("$!")
done
status=0
for lane in "${lanes[@]}"; do
    wait "$lane" || status=1
done
lanes=()

claimed=$(find "$TEST_CLAIMS" -mindepth 1 -type d | wc -l)
passed=$(find "$TEST_CLAIMS" -name passed | wc -l)
echo "$passed passed, $((claimed - passed)) failed"
[[ $status -eq 0 && $passed -gt 0 && $passed -eq $claimed ]]
