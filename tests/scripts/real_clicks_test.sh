#!/usr/bin/env bash
# An hour of real clicks (USA.gov and Bitly), from the folder of outside data.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

clicks=../shared/data/usagov-clicks.jsonl
if [[ ! -r $clicks ]]; then
    echo "Skipped, because $clicks is absent."
    exit 0
fi

export APPSHARD_URI=$TEST_STANDALONE
configure '[collection c]\nnamespace = real_clicks.c\n[query c.by_g]\nkey = g\nfields = g, t, c\n'
server "$APPSHARD_URI" real_clicks '{"dropDatabase": 1}' >/dev/null
expect 0 'Stored 3,560 documents' appshard import c "$clicks"
expect_equal "$(appshard find c | wc -l) $(appshard find c_by_g | wc -l)" '3560 3560'
expect_equal "$(appshard find c '{"g": "vNJS4H"}' | grep -c '"u" : "http')" 836

expect_equal "$(rows_in_their_charsum_buckets "$APPSHARD_URI" real_clicks c_by_g g)" 3560
server "$APPSHARD_URI" real_clicks '{"dropDatabase": 1}' >/dev/null
