#!/usr/bin/env bash
# Starts or stops what `make server` or `make cluster` keeps. The data stays in the build folder.
set -euo pipefail

here=$(dirname "$0")
build=${BUILD:-build}
probe=$build/tools/server-probe
port=${PORT:-27117}
mkdir -p "$build"
folder=$(cd "$build" && pwd)/server
# shellcheck source=tools/server/servers.sh
. "$here/servers.sh"

case ${1:-} in
start)
    if ! is_ours "$folder"; then
        mongod=$("$here/find-mongod.sh")
        start_replica_set "$folder" "$port" appshard --setParameter shutdownTimeoutMillisForSignaledShutdown=0
    fi
    echo "MongoDB is at mongodb://127.0.0.1:$port, with its data in $build/server. Stop it with: make server-stop"
    ;;
cluster)
    port=${PORT:-27217}
    if ! is_ours "$folder/mongos"; then
        mongod=$("$here/find-mongod.sh")
        start_cluster "$folder/mongos" "$port"
    fi
    echo "mongos is at mongodb://127.0.0.1:$port, with the shards one and two. Stop it with: make server-stop"
    ;;
stop)
    stop_servers "$folder/mongos" TERM
    stop_servers "$folder" TERM
    ;;
*)
    echo "Usage: kept-server.sh start|cluster|stop" >&2
    exit 2
    ;;
esac
