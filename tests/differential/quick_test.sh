#!/usr/bin/env bash
# A short run of the differential test; `make test-differential` is the long one.
exec "${BUILD:-build}/tests/differential" tests/differential/layouts.ini 3000 1 "$TEST_REPLICA_SET" "$TEST_STANDALONE"
