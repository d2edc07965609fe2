#!/usr/bin/env bash
# tests/run.sh ends a test that hangs, with its children, and goes on to the next.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

runner=$PWD/tests/run.sh
cd "$work"
mkdir -p tests/made
printf '#!/bin/sh\nsleep 100 &\necho $! >child\nwait\n' >tests/made/a_hanging_test.sh
printf '#!/bin/sh\nexit 1\n' >tests/made/b_failing_test.sh
printf '#!/bin/sh\n' >tests/made/c_passing_test.sh
chmod +x tests/made/*

expect 1 'TIMEOUT made/a_hanging_test.sh' env TEST_TIMEOUT_SECONDS=2 "$runner" '' made
grep -qF '1 passed, 2 failed' "$work/output" || fail "$(cat "$work/output")"
wait_until 'the end of the child' has_ended "$(cat child)"
expect 1 'FAILED  made/b_failing_test.sh' "$runner" failing made
expect 0 '1 passed, 0 failed' "$runner" passing made
expect 1 '0 passed' "$runner" absent made
expect 1 'tests/absent has no tests' "$runner" passing made absent

# The test has a process group of its own, so the runner must pass a signal on to it.
rm child
"$runner" hanging made &
wait_until 'the start of the test' test -s child
kill $!
expect 143 '' wait $!
wait_until 'the end of the child' has_ended "$(cat child)"

# Two lanes run each test once between them, and fail if either has a failure or nothing ran.
lanes=${runner%/*}/lanes.sh
expect 1 '1 passed, 2 failed' env TEST_TIMEOUT_SECONDS=2 "$lanes" "$runner" '' made
expect_equal "$(grep -c '^ok ' "$work/output")" 1
expect 0 '1 passed, 0 failed' "$lanes" "$runner" passing made
expect 1 '0 passed' "$lanes" "$runner" absent made
