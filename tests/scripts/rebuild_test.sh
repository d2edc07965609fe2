#!/usr/bin/env bash
# A changed setting rebuilds what it affects, and nothing else does.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

unset MAKEFLAGS CC CFLAGS CPPFLAGS WERROR LDFLAGS V

# A stand-in for the compiler keeps the test quick. It only creates its output file.
cat >"$work/cc" <<'END'
#!/bin/sh
while [ "$1" != -o ]; do shift; done
: >"$2"
END
chmod +x "$work/cc"
cp "$work/cc" "$work/other-cc"

# write_driver VERSION: a second driver for pkg-config to find.
write_driver() {
    printf 'Name: other\nDescription: a stand-in\nVersion: %s\n' "$1" >"$work/other-driver.pc"
}
export PKG_CONFIG_PATH=$work:${PKG_CONFIG_PATH:-}

settings=(BUILD="$work/build" CC="$work/cc")

# expect_steps STEPS [SETTING]: builds a small program with one more setting, in just these steps.
expect_steps() {
    settings+=("${@:2}")
    expect 0 '' make "${settings[@]}" "$work/build/tools/server-probe"
    expect_equal "$(awk '/^  (CC|LD) / { print $1 }' "$work/output" | uniq | xargs)" "$1"
}

write_driver 1.0
expect_steps 'CC LD'
expect_steps ''
for setting in CC="$work/other-cc" CFLAGS=-O1 "CPPFLAGS=-DNAME='\"a,  b\"'" WERROR=1 DRIVER=other-driver; do
    expect_steps 'CC LD' "$setting"
    expect_steps ''
done
write_driver 1.1
expect_steps 'CC LD'
expect_steps LD LDFLAGS=-Wl,-z,now
expect_steps ''

# `make install` would compile the library, which is not built here, with the last build's settings.
expect 0 '-O1 -MMD' env -u DRIVER make -n BUILD="$work/build" install
! grep -qF "$work/build/settings" "$work/output" || fail 'make install would change a setting'
expect 0 '-O3 -MMD' make -n BUILD="$work/build" CFLAGS=-O3 install
