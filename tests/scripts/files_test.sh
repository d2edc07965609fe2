#!/usr/bin/env bash
# Each file of tests/data/files.jsonl gives its documents, or where it may be, is refused.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_STANDALONE
configure '[collection c]\nnamespace = files_test.c\n'

# of_case FILTER: prints a part of the present case.
of_case() {
    jq -cj "$1" <<<"$case"
}

cases=0
while read -r case; do
    cases=$((cases + 1))
    file=$work/input.$(of_case .extension)
    of_case .text >"$file"
    mapfile -t options < <(of_case '.options[]? + "\n"')
    code=0
    appshard import c "$file" "${options[@]}" >"$work/output" 2>&1 || code=$?
    found=$(appshard find c --projection '{"_id": 0}' | jq -cs .)
    if [[ $code -eq 0 ]]; then
        expect_equal "$(of_case .name): $found" "$(of_case .name): $(of_case .documents)"
    else
        expect_equal "$(of_case .name): $code $found $(of_case .may_refuse)" "$(of_case .name): 4 [] true"
    fi
    server "$APPSHARD_URI" files_test '{"dropDatabase": 1}' >/dev/null
done <tests/data/files.jsonl
expect_equal "$cases" "$(wc -l <tests/data/files.jsonl)"
