# shellcheck shell=bash
# Functions that start and stop local servers. Each listens on loopback alone, and keeps its files
# and its process id in a folder of its own. Needs $mongod and $probe (build/tools/server-probe).

# start_process FOLDER PORT PROGRAM ARGUMENT...
start_process() {
    local folder=$1 port=$2 program=$3
    shift 3
    mkdir -p "$folder"
    # Each collection and index is an open file.
    (
        ulimit -n "${SERVER_OPEN_FILES:-$(ulimit -Hn)}" 2>/dev/null || true
        # Its own session keeps Ctrl-C from reaching it before the program that uses it.
        exec setsid "$program" --bind_ip 127.0.0.1 --port "$port" --nounixsocket \
            --logpath "$folder/log" --logappend --setParameter enableTestCommands=1 "$@"
    ) </dev/null >"$folder/output" 2>&1 &
    echo $! >"$folder/pid"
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
    # The short history lets go of a dropped collection's files soon.
    start_process "$folder" "$port" "${mongod:?}" --dbpath "$folder/data" \
        --wiredTigerCacheSizeGB "${SERVER_CACHE_GB:-1}" \
        --setParameter minSnapshotHistoryWindowInSeconds=5 "$@"
}

# start_replica_set FOLDER PORT NAME ARGUMENT...: one node.
start_replica_set() {
    local folder=$1 port=$2 name=$3
    shift 3
    start_mongod "$folder" "$port" --replSet "$name" --oplogSize 1024 "$@"
    "$probe" initiate "$name" "$port"
}

# A process id may have been reused since it was written down.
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
