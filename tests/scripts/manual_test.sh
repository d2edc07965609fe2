#!/usr/bin/env bash
# The manual's examples. Page by page and in order, each ini block becomes shard.ini, each C block
# compiles, and each sh block runs. Those marked bash need a machine of their own, and do not.
# The steps of moving.md need a service beside them, so tests/faults/moving_test.sh runs those.
# tests/faults/backup_test.sh runs those of runbooks.md, which need a server to themselves.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

export APPSHARD_URI=$TEST_REPLICA_SET
top=$PWD
# Debian's pymongo belongs to Debian's Python.
mkdir "$work/bin"
ln -s /usr/bin/python3 "$work/bin/python3"
export PATH=$work/bin:$PATH TMPDIR=$work
read -ra flags < <(pkg-config --cflags "$DRIVER")
blocks=0
links=

# A link names a file, a heading of its own page after a "#", or both.
link_leads_somewhere() {
    local page=$1 link=$2
    local file=${link%%#*} target=$page
    [[ -z $file ]] || target=$(dirname "$page")/$file
    [[ -f $target ]] || return 1
    [[ $link == *#* ]] || return 0
    local anchors
    anchors=$(sed -n 's/^#\+ //p' "$target" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9\n-')
    grep -qxF -- "${link#*#}" <<<"$anchors"
}

for page in README.md docs/*.md; do
    folder=$work/$(basename "$page" .md)
    mkdir "$folder"
    cp shard.ini "$folder"
    extract_examples "$page" "$folder"
    for block in "$folder"/block*; do
        case $block in
        *.ini)
            cp "$block" "$folder/shard.ini"
            expect 0 '' appshard --config "$block" check
            ;;
        *.c) expect 0 '' cc -std=c11 -Wall -Werror -fsyntax-only -I"$top/libappshard/include" "${flags[@]}" "$block" ;;
        */moving/*.sh | */runbooks/*.sh) continue ;;
        *.sh) expect 0 '' env -C "$folder" bash -euo pipefail "$block" ;;
        *) continue ;;
        esac
        blocks=$((blocks + 1))
    done
    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
    while read -r link; do
        link_leads_somewhere "$page" "$link" || fail "$page links to $link"
        links+=" $link"
    done < <(grep -oE '\]\([A-Za-z0-9/.#_-]+' "$page" | cut -c 3- || true)
done
expect 0 'clicklog.clicks' appshard --config docs/log-only.ini check
expect_found 'links between pages' "$links"
[[ $blocks -gt 15 ]] || fail "only $blocks examples were found"

# Every verb, option and key is in the manual and in its man page.
verbs=$(appshard --help | sed -n '/^Looks/,/^COLLECTION/s/^  \([a-z]*\) .*/\1/p')
expect_found 'verbs in appshard --help' "$verbs"
options=
for verb in $verbs; do
    help=$(appshard "$verb" --help)
    options+=$(sed -n 's/^  \(--[a-z-]\+\).*/ \1/p' <<<"$help")
done
expect_found "options in the verbs' help" "$options"
sed 's/\\-/-/g' docs/man/appshard.1 >"$work/man-page"
for word in $verbs $options; do
    grep -qF -- "$word" docs/command.md || fail "$word is not in docs/command.md"
    grep -qF -- "$word" "$work/man-page" || fail "$word is not in appshard.1"
done

keys=$(sed -n 's/^    {"\([a-z_]*\)", .*IN_.*/\1/p' libappshard/config/sections.c)
expect_found 'keys in libappshard/config/sections.c' "$keys"
for key in $keys; do
    grep -qF "\`$key\`" docs/configuration.md || fail "$key is not in docs/configuration.md"
    grep -qw "$key" docs/man/shard.ini.5 || fail "$key is not in shard.ini.5"
done
