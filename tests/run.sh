#!/usr/bin/env bash
# Runs tests one after another, each within a time limit. Its caller starts the servers.
# Usage: run.sh WORD FOLDER...   the tests in those folders of tests/ whose path has the word
#   TEST_TIMEOUT_SECONDS   the limit for each test
#   TEST_CLAIMS            a folder in which each test is claimed first; see lanes.sh
set -uo pipefail

only=$1
shift
claims=${TEST_CLAIMS:-}
unset TEST_CLAIMS
bin=${BUILD:-build}/tests
if [[ -n ${FAULTS_LONG:-} || -n ${RESHARD_CLICKS:-} ]]; then
    timeout_seconds=${TEST_TIMEOUT_SECONDS:-14400}
else
    timeout_seconds=${TEST_TIMEOUT_SECONDS:-900}
fi
cleanup_timeout_seconds=10

# A killed test leaves the driver's counters in a file, of which the next process with its id warns.
export MONGOC_DISABLE_SHM=1

log=$(mktemp)
group= # the process group of the test that is running
passed=0
failed=0

# Ends the running test and its children. They first get time to stop any servers of their own.
end_group() {
    [[ -n $group ]] || return 0
    local deadline=$((SECONDS + cleanup_timeout_seconds))
    kill -TERM -- "-$group"
    while kill -0 -- "-$group" && [[ $SECONDS -lt $deadline ]]; do
        sleep 0.1
    done
    kill -KILL -- "-$group"
} 2>/dev/null

trap 'end_group; rm -f "$log"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# run_test NAME PROGRAM: shows a test's whole output only if it fails.
run_test() {
    local name=$1 start=$SECONDS status=0
    [[ $name == *"$only"* ]] || return 0
    local claim=$claims/${name//\//-}
    [[ -z $claims ]] || mkdir "$claim" 2>/dev/null || return 0
    # timeout(1) leads a new process group. It runs in the background, so that a signal to this
    # script is handled at once.
    timeout --kill-after="$cleanup_timeout_seconds" "$timeout_seconds" "$2" >"$log" 2>&1 &
    group=$!
    wait "$group" || status=$?
    local seconds=$((SECONDS - start))
    if [[ $status -eq 0 ]]; then
        passed=$((passed + 1))
        [[ -z $claims ]] || touch "$claim/passed"
        echo "ok      $name ($seconds s)"
        grep -E 'PASSED|Skipped|^  [0-9]|^differential: .* calls' "$log" | sed 's/^/        /'
    else
        failed=$((failed + 1))
        end_group
        if [[ $seconds -ge $timeout_seconds ]]; then
            echo "TIMEOUT $name was ended after $timeout_seconds s; TEST_TIMEOUT_SECONDS sets the limit"
        else
            echo "FAILED  $name"
        fi
        # A test may repeat one of the library's warnings so often that its failure would be lost.
        awk '!/WARNING: +appshard:/ || ++warnings <= 5' "$log"
    fi
    group=
}

shopt -s nullglob
for folder in "$@"; do
    if ! compgen -G "tests/$folder/*_test.*" >/dev/null; then
        echo "FAILED  tests/$folder has no tests"
        failed=$((failed + 1))
    fi
    for source in "tests/$folder"/*_test.c; do
        name=${source#tests/}
        run_test "${name%.c}" "$bin/${name%.c}"
    done
    for script in "tests/$folder"/*_test.sh; do
        run_test "${script#tests/}" "$script"
    done
done

if [[ -n $claims ]]; then
    exit $((failed > 0))
fi
echo "$passed passed, $failed failed"
[[ $failed -eq 0 && $passed -gt 0 ]]
