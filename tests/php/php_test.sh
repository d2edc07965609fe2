#!/usr/bin/env bash
# An unchanged PHP program gives the answers of a plain collection, on the command line and under FPM.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export TEST_URI=$TEST_REPLICA_SET
program=$PWD/tests/php/program.php
for database in php_command php_fpm_1 php_fpm_2; do
    printf '[collection %s]\nnamespace = %s.things\nkey = uid\nbuckets = 4\n' $database $database
    printf '[query %s.by_v]\nkey = v\nbuckets = 2\nfields = uid\n' $database
done >"$work/shard.ini"

TEST_DATABASE=php_plain php "$program" >"$work/expected"
grep -qF 'watch: [["insert","things",21],["update","things",2],["delete","things",3]]' "$work/expected" ||
    fail "the plain run went wrong: $(cat "$work/expected")"

# expect_split DATABASE: the answers are in $work/actual.
expect_split() {
    diff "$work/expected" "$work/actual" >&2 || fail "$1 answered otherwise than a plain collection"
    expect 0 '"n" : 0' server "$TEST_URI" "$1" '{"count": "things"}'
    expect 0 'No faults' appshard --config "$work/shard.ini" --uri "$TEST_URI" verify "$1"
}

TEST_DATABASE=php_command appshard --config "$work/shard.ini" run -- php "$program" >"$work/actual" 2>&1
expect_split php_command

# Each worker serves one request, so the second is forked after the first has used the driver.
cat >"$work/fpm.conf" <<END
[global]
error_log = $work/fpm.log
[pool]
listen = $work/fpm.socket
pm = static
pm.max_children = 1
pm.max_requests = 1
END
fpm=$(compgen -G '/usr/sbin/php-fpm*' | tail -n 1)
LD_PRELOAD=$(realpath "$BUILD/lib/libappshard-mongoc.so") APPSHARD_CONFIG=$work/shard.ini \
    "$fpm" --nodaemonize --allow-to-run-as-root --fpm-config "$work/fpm.conf" &
master=$!
trap 'kill $master; wait; rm -rf "$work"' EXIT
wait_until 'PHP-FPM' test -S "$work/fpm.socket"
for database in php_fpm_1 php_fpm_2; do
    env -i SCRIPT_FILENAME="$program" REQUEST_METHOD=GET TEST_URI="$TEST_URI" TEST_DATABASE=$database \
        "$(command -v cgi-fcgi)" -bind -connect "$work/fpm.socket" | sed '1,/^\r$/d' >"$work/actual"
    expect_split $database
done
