#!/usr/bin/env bash
# Programs that know only the driver, under the preload library.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_REPLICA_SET ASAN_OPTIONS=verify_asan_link_order=0
programs=$BUILD/tests/preload
preload=$(realpath "$BUILD/lib/libappshard-mongoc.so")
config=tests/preload/shard.ini
plugin=("$programs/host" "$programs/plugin.so" "$APPSHARD_URI")

expect 0 PASSED appshard --config $config run -- "$programs/program"
expect 0 PASSED env APPSHARD_CONFIG=$config "$programs/program-linked" 'a_[hc]*'
expect 0 ', 0 failed' appshard --config tests/differential/layouts.ini run -- "$BUILD/tests/differential-driver" \
    tests/differential/layouts.ini "${PRELOAD_CALLS:-1200}" 500 "$TEST_REPLICA_SET" "$TEST_STANDALONE"

server "$APPSHARD_URI" preloaded '{"dropDatabase": 1}' >/dev/null
stored_in() {
    server "$APPSHARD_URI" preloaded "{\"count\": \"$1\"}" | grep -oE '"n" : [0-9]+' | cut -c 7-
}

# A configuration that is wrong fails each call, and nothing is stored.
printf '[collection things]\nnamespace = preloaded.things\nkye = uid\n' >"$work/wrong.ini"
expect 6 'appshard: cannot read' env LD_PRELOAD="$preload" APPSHARD_CONFIG="$work/absent.ini" "${plugin[@]}"
expect 6 '' env LD_PRELOAD="$preload" APPSHARD_CONFIG="$work/wrong.ini" "${plugin[@]}"
expect_equal "$(grep -c '^appshard: .*wrong.ini:3' "$work/output") $(stored_in things)" '6 0'
expect 3 wrong.ini:3 appshard --config "$work/wrong.ini" run -- true

expect 0 'insert of 1 on things: things_001' env APPSHARD_LOG=debug appshard --config $config run -- "${plugin[@]}"
expect_equal "$(stored_in things_001) $(stored_in things)" '6 0'

# A later driver has calls that would go around the layout. This one only says that it is later.
echo 'int mongoc_get_minor_version(void) { return 999; }' | "${CC:-cc}" -shared -fPIC -x c -o "$work/later.so" -
expect 3 'build libappshard against' env LD_PRELOAD="$preload $work/later.so" APPSHARD_CONFIG=$config "${plugin[@]}"

# A program that uses libappshard itself is not routed twice.
expect 0 'Stored 1' appshard --config $config run -- appshard import preloaded.log_x <<<'{"uid": "a"}'
expect_equal "$(stored_in log_x) $(stored_in log_x_by_uid_001)" '1 1'

expect 0 stored env LD_PRELOAD="$preload" "${plugin[@]}"
expect_equal "$(grep -c 'APPSHARD_CONFIG is not set' "$work/output") $(stored_in things)" '1 6'
expect 0 '6 documents went around the library' appshard --config $config status things

expect 7 '' appshard --config $config run -- sh -c 'exit 7'
expect 2 'cannot start absent-program' appshard --config $config run -- absent-program
echo 'int main(void) { return 0; }' | cc -static -x c -o "$work/static" -
expect 5 'is linked statically' appshard --config $config run -- "$work/static"
