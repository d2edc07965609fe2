# shellcheck shell=bash
# What the script tests share. Each runs from the top folder, and keeps its files in $work.
set -euo pipefail

BUILD=${BUILD:-build}
PATH=$(cd "$BUILD" && pwd)/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# expect CODE WORDS COMMAND...: the command ends with that code, and its output has the words.
expect() {
    local code=$1 words=$2 actual=0
    shift 2
    "$@" >"$work/output" 2>&1 || actual=$?
    [[ $actual -eq $code ]] || fail "exit code $actual, not $code, from $*: $(head -c 2000 "$work/output")"
    [[ -z $words ]] || grep -qF -- "$words" "$work/output" || fail "\"$words\" is not in the output of $*: $(head -c 2000 "$work/output")"
}

# expect_found WHAT TEXT: the text is not empty. A loop over what a pattern has picked out of a file
# would otherwise pass, with nothing checked, once the file has changed its form.
expect_found() {
    [[ -n $2 ]] || fail "no $1 were found"
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "\"$1\" is not \"$2\""
}

# wait_until WHAT COMMAND...: repeats the command until it succeeds, and fails after a minute.
wait_until() {
    local what=$1 deadline=$((SECONDS + 60))
    shift
    until "$@"; do
        [[ $SECONDS -lt $deadline ]] || fail "waited a minute in vain for $what"
        sleep 0.1
    done
}

# has_ended PID: the process is gone, or is a zombie that its parent has not yet collected.
has_ended() {
    ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"
}

# server URI DATABASE JSON: a command that goes around the library.
server() {
    local port=${1##*:}
    "$BUILD/tools/server-probe" run "${port%%/*}" "$2" "$3"
}

# configure TEXT: writes the configuration that the command then uses.
configure() {
    printf '%b' "$1" >"$work/shard.ini"
    export APPSHARD_CONFIG=$work/shard.ini
}

# extract_examples PAGE FOLDER: writes each fenced block of the page to a file, named by its line and
# with its language as the extension.
extract_examples() {
    awk -v folder="$2" '/^ *```/ { indent = index($0, "`"); language = substr($0, indent + 3); kind = kind ? "" : language " "
                                   file = sprintf("%s/block%04d.%s", folder, NR, language); next }
        kind { print substr($0, indent) >file }' "$1"
}

# rows_in_their_charsum_buckets URI DATABASE TABLE KEY: counts the rows that are in the right one of
# 256 buckets. It works out each key's char-sum itself, without the library.
rows_in_their_charsum_buckets() {
    local bucket
    for bucket in $(seq -w 0 255); do
        server "$1" "$2" "{\"find\": \"$3_$bucket\", \"projection\": {\"$4\": 1}, \"batchSize\": 999999}"
    done | awk -v start="\"$4\" : \"" '
        BEGIN { for (i = 1; i < 128; i++) code[sprintf("%c", i)] = i }
        { rows = split($0, row, /"_id"/)
          for (r = 2; r <= rows; r++) {
              sum = 0
              if (match(row[r], start "[^\"]*")) for (i = length(start); i < RLENGTH; i++) sum += code[substr(row[r], RSTART + i, 1)]
              placed += sum % 256 == NR - 1 } }
        END { print placed }'
}
