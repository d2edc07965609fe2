#!/usr/bin/env bash
# Installs from the tarball and from a clone, deletes the source, and uses what was installed.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

if [[ -n ${SANITIZED:-} ]]; then
    echo 'Skipped, because it makes builds of its own.'
    exit 0
fi
unset MAKEFLAGS CFLAGS
export APPSHARD_URI=$TEST_STANDALONE

# The tree as it is now, in a repository of its own.
mkdir "$work/origin"
tar -c --exclude=./.git --exclude=./build --exclude='*.tar.gz' . | tar -x -C "$work/origin"
git -C "$work/origin" init -q
git -C "$work/origin" add -A
git -C "$work/origin" -c user.name=test -c user.email=test@localhost commit -qm test
git clone -q "file://$work/origin" "$work/clone"
make -s -C "$work/origin" dist
expect_equal "$(tar -tzf "$work"/origin/libappshard-*.tar.gz | cut -d / -f 1 | sort -u)" "libappshard-$(appshard --version | cut -d ' ' -f 2)"
tar -xzf "$work"/origin/libappshard-*.tar.gz -C "$work"
rm -rf "$work/origin"

build() {
    make -s -j"$(nproc)" -C "$1" BUILD=build CFLAGS=-O0 LDFLAGS=-Wl,--build-id=0xfeedc0de "${@:2}"
}

# The README's program.
# shellcheck disable=SC2016 # the backquotes are Markdown
sed -n '/^```c$/,/^```$/{/^```$/q;/^```/d;p}' README.md >"$work/example.c"

for source in "$work"/libappshard-* "$work/clone"; do
    prefix=$work/prefix-$(basename "$source")
    build "$source" install PREFIX="$prefix"
    build "$source" install PREFIX=/opt/x DESTDIR="$work/stage"
    expect 0 libdir=/opt/x/lib cat "$work/stage/opt/x/lib/pkgconfig/appshard.pc"
    build "$source" uninstall PREFIX=/opt/x DESTDIR="$work/stage"
    expect_equal "$(find "$work/stage" ! -type d)" ''
    rm -rf "$source"

    server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null
    configure '[collection clicks]\nnamespace = clicklog.clicks\nkey = uid\nbuckets = 4\n'
    expect 0 'Stored 1' "$prefix/bin/appshard" import clicks <<<'{"uid": "a"}'
    expect 0 '"uid" : "a"' "$prefix/bin/appshard" find clicks '{"uid": "a"}'
    expect 0 "$prefix/lib/libappshard-mongoc.so" "$prefix/bin/appshard" run -- printenv LD_PRELOAD
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig:${PKG_CONFIG_PATH:-} pkg-config --cflags --libs appshard)
    cc -std=c11 -Wall -Werror -o "$work/example" "$work/example.c" "${flags[@]}"
    expect 0 '"uid" : "visitor-1"' "$work/example"
done

expect 0 'soname: [libappshard.so.1]' readelf -d "$prefix/lib/libappshard.so"
expect 0 feedc0de readelf -n "$prefix/lib/libappshard.so"
echo '#include <appshard.h>' | c++ -Wall -Wextra -Werror -fsyntax-only -x c++ - "${flags[@]}"
echo '#include <appshard.h>' | cc -std=c99 -Wall -Wextra -Werror -fsyntax-only -x c - "${flags[@]}"
read -ra flags < <(pkg-config --cflags --libs "$DRIVER" inih libxxhash)
cc -o "$work/example" "$work/example.c" -I"$prefix/include" "$prefix/lib/libappshard.a" "${flags[@]}" -pthread -lm
expect 0 '"uid" : "visitor-1"' "$work/example"
server "$APPSHARD_URI" clicklog '{"dropDatabase": 1}' >/dev/null

for page in man1/appshard.1 man3/libappshard.3 man5/shard.ini.5; do
    expect 0 '' groff -man -ww -z "$prefix/share/man/$page"
    expect_equal "$(cat "$work/output")" ''
done

# shellcheck source=tools/appshard/completion.bash
. "$prefix/share/bash-completion/completions/appshard"
completions() {
    COMP_WORDS=(appshard "$@")
    COMP_CWORD=$#
    _appshard appshard || true
    echo "${COMPREPLY[*]}"
}
expect_equal "$(completions i)" 'import init'
expect_equal "$(completions find '')" clicks
expect_equal "$(completions find clicks --s)" '--skip --sort'
