# shellcheck shell=bash
# Functions that start and stop local servers. Each listens on loopback alone, and keeps its files
# and its process id in a folder of its own. Needs $mongod and $probe (build/tools/server-probe).

# start_process FOLDER PORT PROGRAM ARGUMENT...
start_process() {
    local folder=$1 port=$2 program=$3
    shift 3
    mkdir -p "$folder"
    # The server keeps a file open for each collection and index, so it gets the highest limit.
    (
        ulimit -n "${SERVER_OPEN_FILES:-$(ulimit -Hn)}" 2>/dev/null || true
        # In a session of its own, the server does not get a Ctrl-C before the program that uses it.
        exec setsid "$program" --bind_ip 127.0.0.1 --port "$port" --nounixsocket \
            --logpath "$folder/log" --logappend --setParameter enableTestCommands=1 "$@"
    ) </dev/null >"$folder/output" 2>&1 &
    echo $! >"$folder/pid"
    disown "$!"
    if ! "${probe:?}" wait "$port" "$!"; then
        echo "$program did not start on port $port:" >&2
        cat "$folder/output" >&2
        grep -E '"s":"[EF]"' "$folder/log" | tail -n 3 >&2 || true
        return 1
    fi
}

# start_mongod FOLDER PORT ARGUMENT...
start_mongod() {
    local folder=$1 port=$2
    shift 2
    mkdir -p "$folder/data"
    # The server keeps a dropped collection's files open while a snapshot may need them, so the
    # window for snapshots is short.
    start_process "$folder" "$port" "${mongod:?}" --dbpath "$folder/data" \
        --wiredTigerCacheSizeGB "${SERVER_CACHE_GB:-1}" \
        --setParameter transactionLifetimeLimitSeconds="${SERVER_TRANSACTION_SECONDS:-60}" \
        --setParameter ttlMonitorSleepSecs=1 \
        --setParameter minSnapshotHistoryWindowInSeconds=5 "$@"
}

# start_replica_set FOLDER PORT NAME ARGUMENT...: one node.
start_replica_set() {
    local folder=$1 port=$2 name=$3
    shift 3
    start_mongod "$folder" "$port" --replSet "$name" --oplogSize 1024 "$@"
    "$probe" initiate "$name" "$port"
}

# start_three_nodes FOLDER: prints the URI.
start_three_nodes() {
    local ports=() node hosts
    for node in 0 1 2; do
        ports+=("$("$probe" free-port)")
        SERVER_CACHE_GB=0.25 start_mongod "$1-$node" "${ports[node]}" --replSet three --oplogSize 256
    done
    "$probe" initiate three "${ports[@]}"
    printf -v hosts '127.0.0.1:%s,' "${ports[@]}"
    echo "mongodb://${hosts%,}/?replicaSet=three"
}

# start_secured FOLDER PORT KIND: with TLS and passwords. Prints the URI of its administrator.
start_secured() {
    local folder=$1 port=$2 password
    mkdir -p "$folder"
    password=$(openssl rand -hex 12)
    (
        umask 077
        openssl rand -base64 48 >"$folder/key"
        openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 \
            -keyout "$folder/private.pem" -out "$folder/public.pem" 2>/dev/null
        cat "$folder/private.pem" "$folder/public.pem" >"$folder/server.pem"
    )
    local options=(--auth --tlsMode requireTLS --tlsCertificateKeyFile "$folder/server.pem"
        --tlsCAFile "$folder/public.pem" --tlsAllowConnectionsWithoutCertificates)
    export PROBE_OPTIONS="tls=true&tlsCAFile=$folder/public.pem"
    if [[ $3 == replica-set ]]; then
        start_replica_set "$folder" "$port" appshard --keyFile "$folder/key" "${options[@]}"
    else
        start_mongod "$folder" "$port" "${options[@]}"
    fi
    "$probe" run "$port" admin "{\"createUser\": \"admin\", \"pwd\": \"$password\", \"roles\": [\"root\"]}" >/dev/null
    echo "mongodb://admin:$password@127.0.0.1:$port/?$PROBE_OPTIONS"
}

# start_shard FOLDER NAME [MONGOS_PORT]: with a port, it also adds the shard to that cluster.
start_shard() {
    local shard_port
    shard_port=$(kept_port "$1")
    SERVER_CACHE_GB=0.5 start_replica_set "$1" "$shard_port" "$2" --shardsvr \
        --setParameter periodicNoopIntervalSecs=1 --setParameter shutdownTimeoutMillisForSignaledShutdown=0
    [[ -z ${3:-} ]] || add_shard "$1" "$2" "$3"
}

# add_shard FOLDER NAME MONGOS_PORT
add_shard() {
    "$probe" run "$3" admin "{\"addShard\": \"$2/127.0.0.1:$(kept_port "$1")\", \"name\": \"$2\"}" >/dev/null
}

# kept_port FOLDER: prints the same port each time, since a member of a cluster must come back on
# the port that it had.
kept_port() {
    mkdir -p "$1"
    [[ -s $1/port ]] || "$probe" free-port >"$1/port"
    cat "$1/port"
}

# start_config_server FOLDER: that of the cluster in the folder.
start_config_server() {
    SERVER_CACHE_GB=0.25 start_replica_set "$1-config" "$(kept_port "$1-config")" config --configsvr \
        --setParameter periodicNoopIntervalSecs=1 --setParameter shutdownTimeoutMillisForSignaledShutdown=0
}

# start_mongos FOLDER PORT CLUSTER_FOLDER
start_mongos() {
    start_process "$1" "$2" "$(dirname "$mongod")/mongos" --configdb "config/127.0.0.1:$(kept_port "$3-config")" \
        --setParameter mongosShutdownTimeoutMillisForSignaledShutdown=0
}

# start_cluster FOLDER PORT: a config server, the shards "one" and "two", and mongos on the port.
start_cluster() {
    start_config_server "$1"
    start_shard "$1-one" one
    start_shard "$1-two" two
    start_mongos "$1" "$2" "$1"
    add_shard "$1-one" one "$2"
    add_shard "$1-two" two "$2"
}

# start_arbiter_cluster FOLDER PORT: the same, with an arbiter beside the one node of the shard "two".
start_arbiter_cluster() {
    local arbiter_port
    start_cluster "$1" "$2"
    arbiter_port=$(kept_port "$1-arbiter")
    SERVER_CACHE_GB=0.25 start_mongod "$1-arbiter" "$arbiter_port" --replSet two --shardsvr
    # An arbiter changes the implicit write concern, so the server accepts one only under an explicit one.
    "$probe" run "$2" admin '{"setDefaultRWConcern": 1, "defaultWriteConcern": {"w": "majority"}}' >/dev/null
    "$probe" run "$(kept_port "$1-two")" admin "{\"replSetReconfig\": {\"_id\": \"two\", \"version\": 100, \"members\": [
        {\"_id\": 0, \"host\": \"127.0.0.1:$(kept_port "$1-two")\"},
        {\"_id\": 1, \"host\": \"127.0.0.1:$arbiter_port\", \"arbiterOnly\": true}]}}" >/dev/null
}

# is_ours FOLDER: whether the folder's server is running. Its process id may have been reused, so the
# process must also have the folder's log among its arguments.
is_ours() {
    [[ -f $1/pid ]] && tr '\0' ' ' <"/proc/$(cat "$1/pid")/cmdline" 2>/dev/null | grep -qF -- "$1/log"
} 2>/dev/null

# stop_servers FOLDER SIGNAL: those in the folder and one level below.
stop_servers() {
    local folder
    for folder in "$1" "$1"/*; do
        if is_ours "$folder"; then
            kill "-$2" "$(cat "$folder/pid")"
        fi
    done
    for folder in "$1" "$1"/*; do
        while is_ours "$folder"; do
            sleep 0.05
        done
    done
}
