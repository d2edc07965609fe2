#!/usr/bin/env bash
# Usage: fuzz.sh TARGET SECONDS. It starts from the project's own samples, and from the inputs in
# tests/fuzz/found/TARGET, each of which once failed.
# shellcheck disable=SC2016 # the dollar signs are Extended JSON's
set -euo pipefail

target=$1
corpus=$BUILD/corpus/$target
mkdir -p "$corpus"
case $target in
config)
    cp shard.ini tests/data/plans.ini tests/differential/layouts.ini "$corpus"
    printf '[collection a]\nnamespace=d.a*\nkey=k\nbounds=1\n[zone z]\ntable=a\nshards=s\nkey_from=1\nbucket_range=0-1\n' >"$corpus/zone"
    ;;
import)
    cp tests/data/every-type.jsonl "$corpus"
    printf 'id;a.ts;n;a.b\r\n007;2026-12-25T08:00+01:00;1.5;"x""\ny"\r\n' >"$corpus/csv"
    printf '[{"ts": 1798185600}, {"a": {"ts": "2026-12-25"}}]' | tee "$corpus/array" | iconv -t UTF-16 >"$corpus/utf-16"
    gzip <"$corpus/csv" >"$corpus/gzip"
    printf '{"a": [NaN, "\\ud83d\\ude00", {"$regex": "a", "$options": "i"}]}\n' >"$corpus/words"
    printf '\x14\0\0\0\x03a\0\x0C\0\0\0\x10b\0\x01\0\0\0\0\0' >"$corpus/bson"
    ;;
wire)
    printf '\x33\0\0\0\1\0\0\0\0\0\0\0\xdd\7\0\0\0\0\0\0\0\x1e\0\0\0\x10ping\0\1\0\0\0\2$db\0\6\0\0\0admin\0\0' >"$corpus/ping"
    cat "$corpus/ping" <(printf '\1\x13\0\0\0docs\0\5\0\0\0\0\5\0\0\0\0') >"$corpus/sequence"
    printf '\0\0\0\0\1\0\0\0\0\0\0\0\xd4\7\0\0\0\0\0\0a.$cmd\0\0\0\0\0\0\0\0\0\x0f\0\0\0\x10ping\0\1\0\0\0\0' >"$corpus/query"
    ;;
planner)
    grep '^{' tests/data/plans.txt | split -l 1 - "$corpus/plan-"
    ;;
esac

# run_fuzzer ARGUMENT...: shows the end of the fuzzer's output only if it fails.
run_fuzzer() {
    if ! "$BUILD/tests/fuzz/$target" "$@" &>"$corpus.log"; then
        tail -n 60 "$corpus.log"
        exit 1
    fi
}

shopt -s nullglob
found=("tests/fuzz/found/$target"/*)
if [[ ${#found[@]} -gt 0 ]]; then
    run_fuzzer "${found[@]}"
fi
run_fuzzer -max_total_time="$2" -max_len=4096 -timeout=10 -rss_limit_mb=1024 -artifact_prefix="$BUILD/$target-" "$corpus"
echo "$target: $(grep '^Done' "$corpus.log")"
