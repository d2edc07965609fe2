#!/usr/bin/env bash
# The differential test through mongos, with every layout spread over the shards.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# Sharding a collection is slow, so the layouts that make hundreds are left out.
sed '/^\[collection \(plain_256\|periods\)\]/,/^$/d' tests/differential/layouts.ini >"$work/layouts.ini"
RETRY_TRANSACTIONS=1 "$BUILD/tests/differential" "$work/layouts.ini" "${CLUSTER_CALLS:-1000}" "${SEED:-1}" "$TEST_CLUSTER"
