#!/usr/bin/env bash
# tools/check-layers.sh passes a small clean library, and names each kind of offence in it.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

checker=$PWD/tools/check-layers.sh

# write_module FOLDER/NAME [HEADER [FUNCTION]]: the module defines NAME(). It may also include a
# header, and call a function that it declares for itself.
write_module() {
    local name=${1##*/}
    mkdir -p "${1%/*}"
    echo "void $name(void);" >"$1.h"
    {
        echo "#include \"$1.h\""
        [[ -z ${2:-} ]] || echo "#include \"$2\""
        [[ -z ${3:-} ]] || echo "void $3(void);"
        echo "void $name(void) { ${3:+$3();} }"
    } >"$1.c"
    cc -I. -c -o "$1.o" "$1.c"
}

check_layers() {
    "$checker" . . base plan api api/inner analysis
}

# expect_offence WORDS ARGUMENT...: the clean library, with one module written anew, is refused.
expect_offence() {
    cp -r "$work/clean" "$work/changed"
    cd "$work/changed"
    write_module "${@:2}"
    expect 1 "$1" check_layers
    cd "$work"
    rm -r "$work/changed"
}

mkdir "$work/clean"
cd "$work/clean"
write_module base/low
write_module plan/first base/low.h low
write_module plan/second plan/first.h
write_module plan/third '' second
write_module api/preload_support
write_module api/appshard_open plan/third.h third
write_module api/inner/job api/appshard_open.h
write_module analysis/measure plan/first.h first
write_module preload/forward api/preload_support.h appshard_open
expect 0 '' check_layers
expect_equal "$(cat "$work/output")" ''

expect_offence 'base may not use plan: base/new.c includes plan/first.h' base/new plan/first.h
expect_offence 'base may not use plan: base/new.c needs first from plan/first.c' base/new '' first
expect_offence 'not a path from the library' base/new ../plan/first.h
expect_offence 'api may not use api/inner' api/new api/inner/job.h
expect_offence 'analysis may not use api' analysis/new api/appshard_open.h
expect_offence 'preload may not use api' preload/new api/appshard_open.h
expect_offence 'preload may not use plan' preload/new '' first
expect_offence 'the folder other, which is not in LAYERS' other/new
expect_offence 'a cycle among plan/first plan/second:' plan/first plan/second.h
expect_offence 'a cycle among plan/second plan/third:' plan/second '' third
expect_offence 'a cycle among plan/first plan/second plan/third:' plan/first '' third

# The check must not pass for want of input.
expect 1 'low.o' "$checker" "$work/clean/base" "$work/absent" .
mkdir "$work/empty"
expect 1 'no source file was found' "$checker" "$work/empty" "$work/empty" base
