#!/usr/bin/env bash
# The differential histories run while their layouts are resharded to and fro.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# Three of the differential test's layouts, under names that start with "re".
sed -n '/^\[collection \(plain\|log\|business\)\]/,/^$/p' tests/differential/layouts.ini |
    sed 's/^namespace = /&re/; s/^\[\([a-z]*\) /[\1 re/' >"$work/0.ini"
expect_equal "$(grep -c '^\[collection re' "$work/0.ini")" 3

# The layouts that they are resharded to and back from.
cp "$work/0.ini" "$work/1.ini"
# replace_line PATTERN TEXT
replace_line() {
    grep -qx "$1" "$work/1.ini" || fail "no layout has the line $1"
    sed -i "s/^$1\$/$2/" "$work/1.ini"
}
replace_line 'buckets = [28]' 'hash = xxh3\nbuckets = 3'
replace_line 'fields = v' 'fields = v, tags'
replace_line 'split_values = web, app, 1' 'split_values = app'

# keep_resharding URI SECTION: a history may drop the collection or repeat an id, which fails the
# reshard that is under way. That one is abandoned. Without the clean-up, the retired collections of a
# long run would use up the server's open files.
keep_resharding() {
    local layout=0
    while [[ ! -e $work/done ]]; do
        layout=$((1 - layout))
        if ! appshard --uri "$1" --config "$work/$layout.ini" reshard "$2" --json; then
            appshard --uri "$1" --config "$work/0.ini" reshard "$2" --abandon || sleep 0.2
        fi
        appshard --uri "$1" --config "$work/0.ini" reshard "$2" --clean-up || true
    done >>"$work/reshards" 2>&1
}

trap 'touch "$work/done"; wait; rm -rf "$work"' EXIT
for uri in "$TEST_REPLICA_SET" "$TEST_STANDALONE"; do
    for section in replain relog rebusiness; do
        keep_resharding "$uri" $section &
    done
done
calls=1500
if [[ -n ${FAULTS_LONG:-} ]]; then
    calls=15000
fi
status=0
RETRY_TRANSACTIONS=1 "$BUILD/tests/differential" "$work/0.ini" "$calls" "${SEED:-1}" "$TEST_REPLICA_SET" "$TEST_STANDALONE" || status=$?
touch "$work/done"
wait
switches=$(grep -c switch_seconds "$work/reshards" || true)
echo "  $switches switches"
[[ $status -eq 0 && $switches -ge 6 ]] || fail "$(grep -v '^{' "$work/reshards" | sort | uniq -c | sort -rn | head)"
