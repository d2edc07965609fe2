#!/usr/bin/env bash
# Without a mongod or conda, find-mongod.sh downloads MongoDB's own tarball. Here it gets a stand-in
# from a mirror on loopback.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# A PATH without mongod and without conda.
mkdir -p "$work/bin" "$work/mirror" "$work/mongodb/bin"
for tool in bash env dirname uname curl cut sha256sum tar gzip mkdir mktemp rm mv test id; do
    ln -s "$(type -P "$tool")" "$work/bin"
done
printf '#!/bin/sh\necho stand-in\n' >"$work/mongodb/bin/mongod"
chmod +x "$work/mongodb/bin/mongod"

port=$("$BUILD/tools/server-probe" free-port)
busybox httpd -f -p "127.0.0.1:$port" -h "$work/mirror" &
mirror=$!
trap 'kill $mirror; rm -rf "$work"' EXIT
wait_until 'the mirror' curl -s --max-time 5 --noproxy '*' -o /dev/null "http://127.0.0.1:$port/"

find_mongod() {
    env -i PATH="$work/bin" HOME="$work" MONGODB_MIRROR="http://127.0.0.1:$port" tools/server/find-mongod.sh
}

expect 1 'Cannot download' find_mongod
name=$(grep -oE -m 1 'mongodb-linux-[^ ]*\.tgz' "$work/output")
tar -czf "$work/mirror/$name" -C "$work" mongodb
expect 1 'so the tarball is not used' find_mongod
echo "0000  $name" >"$work/mirror/$name.sha256"
expect 1 'not the published 0000' find_mongod
[[ ! -e $work/.cache/appshard/mongodb-7.0 ]] || fail 'a bad tarball was unpacked'
(cd "$work/mirror" && sha256sum "$name" >"$name.sha256")
expect 0 stand-in "$(find_mongod)"
rm "$work/mirror/$name"
expect 0 stand-in "$(find_mongod)"
