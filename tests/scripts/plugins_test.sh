#!/usr/bin/env bash
# The preload library changes how a plugin is loaded only if that uses the driver, and loads none
# whose driver it cannot serve.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

if [[ -n ${SANITIZED:-} ]]; then
    echo 'Skipped: AddressSanitizer forbids RTLD_DEEPBIND.'
    exit
fi

configure '[collection things]\nnamespace = preloaded.things\nkey = uid\nbuckets = 4\n'
server "$TEST_STANDALONE" preloaded '{"dropDatabase": 1}' >/dev/null
cp "$BUILD/tests/preload/plugin.so" "$work"
# shellcheck disable=SC2016 # the loader expands $ORIGIN
cc -D_GNU_SOURCE tests/preload/host.c -o "$work/host" -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN'

# load PLUGIN: by a name that only the host's run path finds.
load() {
    appshard run -- "$work/host" "$1" "$TEST_STANDALONE" deep
}

# build NAME FLAG...: makes a plugin from standard input.
build() {
    cc -shared -fPIC -x c -o "$work/$1" - "${@:2}"
}

expect 0 stored load plugin.so
expect_equal "$(appshard --uri "$TEST_STANDALONE" find things | wc -l)" 6

# Only with RTLD_DEEPBIND does this plugin get its own function, and not the C library's.
build other.so -fno-builtin <<<'int getpid(void) { return 0; } int plugin_run(void) { return getpid() != 0; }'
expect 0 '' load other.so

# bundle VERSION: the source of a plugin that looks as if it held that driver.
bundle() {
    echo "const char *mongoc_get_version(void) { return \"$1\"; }"
    echo 'const char *message(void) { return "Cannot advance a completed or failed cursor."; }'
    echo 'int plugin_run(void) { return !mongoc_get_version(); }'
}
bundle "$(pkg-config --modversion "$DRIVER")" | build same.so
bundle 1.2.3 | build older.so
bundle "$(pkg-config --modversion "$DRIVER")" | build closed.so -Wl,-Bsymbolic
expect 0 '' load same.so
expect 100 'older.so is not loaded, because it bundles libmongoc 1.2.3' load older.so
expect 100 'cannot be intercepted' load closed.so
expect 100 'absent.so: cannot open' load absent.so
head -c 20 "$work/plugin.so" >"$work/cut.so"
expect 100 'cut.so: file too short' load cut.so

# A chain of programs that exec each other leaves no counters behind, and draws no warning.
# shellcheck disable=SC2016 # the inner shell expands $$
expect 0 '' appshard run -- env sh -c 'echo $$'
[[ $(cat "$work/output") =~ ^[0-9]+$ ]] || fail "more than an id was printed: $(cat "$work/output")"
[[ ! -e /dev/shm/mongoc-$(cat "$work/output") ]] || fail 'the counters were left behind'
