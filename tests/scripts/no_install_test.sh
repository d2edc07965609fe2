#!/usr/bin/env bash
# With NO_INSTALL=1, the scripts name what is missing and start no installer.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# A PATH that lacks the programs that the scripts look for. Its installers are stand-ins, which
# write down their name and fail.
mkdir "$work/bin" "$work/build"
for tool in bash env make sed cat find nproc dirname uname id mkdir mktemp realpath rm test; do
    ln -s "$(type -P "$tool")" "$work/bin"
done
for installer in apt-get sudo micromamba curl; do
    printf '#!/bin/sh\necho %s >>"%s/started"\nexit 1\n' "$installer" "$work" >"$work/bin/$installer"
    chmod +x "$work/bin/$installer"
done

on_bare_machine() {
    env -i PATH="$work/bin" HOME="$work" BUILD="$work/build" TEST_STANDALONE=unused "$@"
}

# expect_no_install MISSING COMMAND...: without the switch the same command must start an
# installer, or this test would prove nothing.
expect_no_install() {
    local missing=$1
    shift
    expect 1 'NO_INSTALL forbids' on_bare_machine NO_INSTALL=1 "$@"
    grep -qF "$missing" "$work/output" || fail "$* did not name $missing: $(cat "$work/output")"
    [[ ! -e $work/started ]] || fail "$* started $(cat "$work/started")"
    expect 1 '' on_bare_machine "$@"
    [[ -e $work/started ]] || fail "$* started no installer even without NO_INSTALL"
    rm "$work/started"
}

expect_no_install 'clang-format clang-tidy shellcheck' tools/install-packages.sh lint
expect_no_install 'MongoDB 7.0' tools/server/find-mongod.sh
expect_no_install mongo-tools tools/server/find-tools.sh
expect_no_install 'rsyslog and syslog-ng' tests/preload/loggers.sh 1

# The switch may also be a variable of make.
expect 2 'NO_INSTALL forbids installing them: build-essential' on_bare_machine make test NO_INSTALL=1
[[ ! -e $work/started ]] || fail "make started $(cat "$work/started")"

# It does not get in the way when nothing is missing.
expect 0 '' env NO_INSTALL=1 tools/install-packages.sh build
