# shellcheck shell=bash
# Breaks the library on purpose, one way at a time, in a copy, and checks that a test notices.
#
# A script that includes this file defines two functions, and then calls run_mutants:
#   each_mutation COMMAND   runs COMMAND WHAT FILE SED-SCRIPT [ARGUMENT...] for each mutation
#   notices ARGUMENT...     runs the test through with_mutant. It succeeds, and prints a line on how,
#                           only if the test has found a fault
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# with_mutant COMMAND...
with_mutant() {
    LD_PRELOAD=$work/build/lib/libappshard.so "$@"
}

# The mutations match the source as text, so an edit can leave one with nothing to change.
check_mutation() {
    local file=libappshard/$2
    [[ -f $file ]] || fail "$file is missing, which this mutation edits: $1"
    sed -z "$3" "$file" >"$work/mutant.c"
    ! cmp -s "$file" "$work/mutant.c" || fail "$3 finds nothing in $file, for this mutation: $1"
}

test_mutant() {
    local file=libappshard/$2 how
    sed -z "$3" "$file" >"$work/$file"
    env -u MAKEFLAGS -u WERROR make -s -j"$(nproc)" -C "$work" BUILD=build CFLAGS=-w LDFLAGS=-Wl,--no-undefined \
        build/lib/libappshard.so || fail "this mutation does not build: $1"
    if how=$(notices "${@:4}"); then
        echo "caught    $1: $how"
    else
        echo "SURVIVED  $1${how:+: $how}"
        survivors=$((survivors + 1))
    fi
    cp "$file" "$work/$file"
}

run_mutants() {
    each_mutation check_mutation
    cp -r Makefile libappshard tools "$work"
    survivors=0
    each_mutation test_mutant
    [[ $survivors -eq 0 ]]
}
