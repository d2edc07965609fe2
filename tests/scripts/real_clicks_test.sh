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

# Each row lies in the bucket of its own char-sum, which is worked out here once more.
for bucket in $(seq 0 255); do
    server "$APPSHARD_URI" real_clicks "{\"find\": \"c_by_g_$(printf %03d "$bucket")\", \"batchSize\": 9999}"
done >"$work/buckets"
expect_equal "$(awk '
    BEGIN { for (i = 1; i < 128; i++) code[sprintf("%c", i)] = i }
    {
        rows = split($0, row, /"_id"/)
        for (r = 2; r <= rows; r++) {
            sum = 0
            if (match(row[r], /"g" : "[^"]*/))
                for (i = 7; i < RLENGTH; i++) sum += code[substr(row[r], RSTART + i, 1)]
            placed += sum % 256 == NR - 1
        }
    }
    END { print placed }' "$work/buckets")" 3560
server "$APPSHARD_URI" real_clicks '{"dropDatabase": 1}' >/dev/null
