#!/usr/bin/env bash
# What the libraries export, against the promised list, the manual and the driver's own headers.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh
export LC_ALL=C

# versioned LIBRARY: prints each function that it exports, with its version if it has one.
versioned() {
    nm -D --defined-only "$BUILD/lib/$1" | awk '$2 == "T" { sub(/@+/, " ", $3); print $3 }' | sort
}

exported() {
    versioned "$1" | cut -d ' ' -f 1
}

# Each declaration of the driver's on one line.
read -ra flags < <(pkg-config --cflags "$DRIVER")
echo '#include <mongoc/mongoc.h>' | cc -E -P "${flags[@]}" -x c - | tr -s '\n ' ' ' | tr ';' '\n' |
    grep -vE 'typedef|[{}]' | grep -oE '\bmongoc_[a-z0-9_]+ ?\(.*' | sed 's/ *(/ (/' >"$work/declared"
names() {
    grep -E "$1" "$work/declared" | cut -d ' ' -f 1 | sort -u
}

# expect_none WHAT: the input is empty.
expect_none() {
    local found
    found=$(cat)
    [[ -z $found ]] || fail "$1: $found"
}

# Each function of the driver that can reach a collection must be defined by the preload library,
# or be listed in left-to-the-driver.txt.
names '^mongoc_(collection|cursor|bulk_operation|database|client)_|^mongoc_[a-z_]+ .*(mongoc_(collection|cursor|bulk_operation|database)_t|const char \* ?ns\b)' >"$work/to-route"
[[ $(wc -l <"$work/to-route") -gt 120 ]] || fail "the driver's headers were not read"
exported libappshard-mongoc.so | comm -23 "$work/to-route" - | { grep -vxEf <(grep '^[^#]' tests/data/left-to-the-driver.txt) || [[ $? -eq 1 ]]; } |
    expect_none 'neither preloaded nor in left-to-the-driver.txt'
versioned libappshard-mongoc.so | grep -vx dlopen | comm -13 <(names .) - | expect_none 'preloaded, but not in the driver'

# The manual must give a state for each collection, cursor and bulk function. Unless that state is
# "driver", the library must export a function of the same name with its own prefix.
# shellcheck disable=SC2016 # the backquotes are Markdown
grep -E '^\| `.*\| (same|differs|refused|driver)' docs/functions.md >"$work/rows"
in_rows() {
    cut -d '|' -f 2 | grep -oE '[a-z_]+' | sed 's/^/mongoc_/' | sort
}
names '^mongoc_(collection|cursor|bulk_operation)_' >"$work/calls"
expect_found 'collection, cursor or bulk functions' "$(cat "$work/calls")"
in_rows <"$work/rows" | comm -23 "$work/calls" - | expect_none 'not in docs/functions.md'
grep -v '| driver' "$work/rows" | in_rows | comm -12 "$work/calls" - | sed 's/^mongoc_/appshard_/' |
    comm -23 - <(exported libappshard.so) | expect_none 'in docs/functions.md, but not in the library'

# A name and its version must stay. The exception is a function that mirrors one of the driver's,
# when this version of the driver does not have that one.
versioned libappshard.so | grep -v ' APPSHARD_PRIVATE$' | comm -23 - tests/data/symbols.txt | expect_none 'exported, but not in symbols.txt'
versioned libappshard.so | comm -13 - tests/data/symbols.txt | while read -r name _; do
    if [[ ! $name =~ ^appshard_(collection|cursor|bulk_operation)_ ]] || grep -qx "mongoc_${name#appshard_}" "$work/calls" ||
        [[ $name =~ _(wrap|set_shard|server_id)$ ]]; then
        echo "$name"
    fi
done | expect_none 'promised in symbols.txt, but not exported'

globals=$(nm -g --defined-only "$BUILD/lib/libappshard.a" | awk 'NF == 3 { print $3 }')
expect_found 'symbols in the static library' "$globals"
awk '!/^(appshard_|__)/' <<<"$globals" | expect_none 'global in the static library'
