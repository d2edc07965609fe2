#!/usr/bin/env bash
# The least roles of docs/operations.md are enough, and no password is ever printed.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

address=${TEST_REPLICA_SET#*@}
admin=${TEST_REPLICA_SET#mongodb://}
password=pa55-word
for role in read readWrite; do
    PROBE_USER=${admin%@*} PROBE_OPTIONS=${address#*\?} server "${address%%/*}" admin \
        "{\"createUser\": \"$role\", \"pwd\": \"$password\", \"roles\": [{\"role\": \"$role\", \"db\": \"roles\"}]}" >/dev/null
done

# as USER CODE WORDS ARGUMENT...
as() {
    APPSHARD_LOG=debug APPSHARD_URI="mongodb://$1:$password@$address" expect "$2" "$3" appshard "${@:4}"
    ! grep -qF "$password" "$work/output" || fail "a password was printed by ${*:4}"
}

layout() {
    configure "[collection c]\nnamespace = roles.c\ntime_field = ts\nretain = 1d\n[query c.by_uid]\nkey = uid\nfields = ts\n$1\n"
}

PROBE_USER=readWrite:$password PROBE_OPTIONS=${address#*\?} server "${address%%/*}" roles '{"insert": "c", "documents": [{"uid": 1}]}' >/dev/null
layout 'buckets = 2'
as readWrite 0 'is under the new layout' adopt c
as readWrite 0 'are ready' init c
as readWrite 0 'Stored 2' import c --dates ts <<<$'{"uid": 2, "ts": "2001-02-03"}\n{"uid": 3}'
as readWrite 0 'removed 1' purge c
as readWrite 0 'No faults' repair c
layout 'buckets = 4'
as readWrite 0 'are under the new layout' reshard c
as readWrite 0 'dropped 2' reshard c --clean-up
configure '[collection v]\nnamespace = roles.v\ntime_field = ts\nperiod = day\nview = yes\n'
as readWrite 0 'Stored 1' import v --dates ts <<<'{"ts": "2001-02-03"}'
as readWrite 0 'Stored 1' import v --dates ts <<<'{"ts": "2001-02-04"}'
PROBE_USER=read:$password PROBE_OPTIONS=${address#*\?} server "${address%%/*}" roles '{"count": "v"}' |
    grep -q '"n" : 2' || fail "the view lacks a period"
layout 'buckets = 4'
for verb in find export status verify 'explain --run'; do
    # shellcheck disable=SC2086 # a verb and its option
    as read 0 '' $verb c
done
as read 0 Verdict analyze c uid
as read 1 'not authorized' import c <<<'{"uid": 4}'
as nobody 1 'Authentication failed' find c
as read 2 'which needs --uri' "mongodb://read:$password@$address"
as read 2 '' find "mongodb://read:$password@$address"
as read 2 '' find c --limit "mongodb://read:$password@$address"
as read 3 '' --config "mongodb://read:$password@$address" find c
as read 3 'is not valid' --uri "mongodb://read:$password@@$address" find c
