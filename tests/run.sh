#!/usr/bin/env bash
# Runs the tests against the servers that `make test` has started.
# Usage: run.sh WORD FOLDER...   the tests in those folders of tests/ whose path has the word
set -uo pipefail

only=$1
shift
bin=${BUILD:-build}/tests
log=$(mktemp)
trap 'rm -f "$log"' EXIT
passed=0
failed=0

# run NAME COMMAND...: shows a test's whole output only if it fails.
run() {
    local name=$1 start=$SECONDS
    shift
    [[ $name == *"$only"* ]] || return 0
    if "$@" >"$log" 2>&1; then
        passed=$((passed + 1))
        echo "ok      $name ($((SECONDS - start)) s)"
        grep -E 'PASSED|Skipped|^  [0-9]|^differential: .* calls' "$log" | sed 's/^/        /'
    else
        failed=$((failed + 1))
        echo "FAILED  $name"
        cat "$log"
    fi
}

shopt -s nullglob
for folder in "$@"; do
    for source in "tests/$folder"/*_test.c; do
        name=${source#tests/}
        run "${name%.c}" "$bin/${name%.c}"
    done
    for script in "tests/$folder"/*_test.sh; do
        run "${script#tests/}" "$script"
    done
done

echo "$passed passed, $failed failed"
[[ $failed -eq 0 && $passed -gt 0 ]]
