#!/usr/bin/env bash
# Runs a command beside throwaway servers, which stop when it ends.
# Usage: with-servers.sh VARIABLE=KIND... -- COMMAND...
# Each variable gets the URI of a new server. A kind is replica-set, standalone, three-nodes,
# cluster, two-mongos-cluster, arbiter-cluster, secured-replica-set or secured-standalone.
# The URI of a second mongos is in VARIABLE_SECOND_MONGOS.
# SERVERS_FOLDER is where their files are.
set -euo pipefail

here=$(dirname "$0")
probe=${BUILD:-build}/tools/server-probe
mongod=$("$here/find-mongod.sh")
# shellcheck source=tools/server/servers.sh
. "$here/servers.sh"

root=$(mktemp -d "${TMPDIR:-/tmp}/appshard.XXXXXX")
command_pid=

# shellcheck disable=SC2317 # the trap calls it
finish() {
    trap '' INT TERM HUP
    if [[ -n $command_pid ]]; then
        kill "$command_pid" 2>/dev/null || true
    fi
    {
        stop_servers "$root" KILL
        wait
    } 2>/dev/null
    rm -rf "$root"
}
trap finish EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

while [[ $1 != -- ]]; do
    variable=${1%%=*}
    port=$("$probe" free-port)
    uri=mongodb://127.0.0.1:$port
    case ${1#*=} in
    three-nodes) uri=$(start_three_nodes "$root/$variable") ;;
    secured-*) uri=$(start_secured "$root/$variable" "$port" "${1#*=secured-}") ;;
    cluster) start_cluster "$root/$variable" "$port" ;;
    two-mongos-cluster)
        start_cluster "$root/$variable" "$port"
        second_port=$("$probe" free-port)
        start_mongos "$root/$variable-second" "$second_port" "$root/$variable"
        export "${variable}_SECOND_MONGOS=mongodb://127.0.0.1:$second_port"
        ;;
    arbiter-cluster) start_arbiter_cluster "$root/$variable" "$port" ;;
    replica-set) start_replica_set "$root/$variable" "$port" appshard ;;
    standalone) start_mongod "$root/$variable" "$port" ;;
    *)
        echo "with-servers.sh: unknown kind in $1" >&2
        exit 2
        ;;
    esac
    export "$variable=$uri"
    shift
done
shift

# In the background, so that a signal to this script is handled at once.
MONGOD=$mongod SERVERS_FOLDER=$root "$@" <&0 &
command_pid=$!
status=0
wait "$command_pid" || status=$?
command_pid=
exit "$status"
