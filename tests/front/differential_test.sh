#!/usr/bin/env bash
# The differential test, as a program that knows only the driver, through a front on each server.
# shellcheck source=tests/front/front.sh
. tests/front/front.sh

export APPSHARD_CONFIG=tests/differential/layouts.ini
start_front "$TEST_REPLICA_SET"
first=$front
start_front "$TEST_STANDALONE"
"$BUILD/tests/differential-driver" "$APPSHARD_CONFIG" "${CALLS:-2000}" "${SEED:-700}" "$first" "$front"
