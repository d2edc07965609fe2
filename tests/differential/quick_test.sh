#!/usr/bin/env bash
exec "${BUILD:-build}/tests/differential" tests/differential/layouts.ini 3000 1 "$TEST_REPLICA_SET" "$TEST_STANDALONE"
