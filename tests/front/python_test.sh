#!/usr/bin/env bash
# The front's tests in Python. Debian's pymongo belongs to Debian's Python.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export TMPDIR=$work PYTHONDONTWRITEBYTECODE=1
tools/server/with-servers.sh SECURED=secured-replica-set THREE_NODES=three-nodes -- \
    "${PYTHON:-/usr/bin/python3}" -W ignore -m unittest discover -s tests/front -p '*_test.py' ${TEST_FILTER:+-k "$TEST_FILTER"}
