#!/usr/bin/env bash
# Debian's own rsyslogd and syslog-ng write through the preload library.
# Usage: loggers.sh MESSAGES
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

messages=$1
root=$(realpath "$BUILD")/loggers
export APPSHARD_URI=$TEST_STANDALONE

packages=(rsyslog rsyslog-mongodb libestr0 libfastjson4 liblognorm5 syslog-ng-core syslog-ng-mod-mongodb
    libivykis0 libnet1 libwrap0 libglib2.0-0 libjson-c5 libpcre3)

# The first try fails where apt's lists are absent or old.
download_packages() (
    cd "$work"
    if ! apt-get download -qq "${packages[@]}"; then
        apt-get update -qq && apt-get download -qq "${packages[@]}"
    fi
)

# The two loggers' packages conflict, and would start system services. So they are only unpacked.
if [[ ! -e $root/unpacked ]]; then
    [[ -z ${NO_INSTALL:-} ]] || fail "rsyslog and syslog-ng are missing from $root, and NO_INSTALL forbids downloading them"
    echo "Unpacking rsyslog and syslog-ng into $root"
    mkdir -p "$root"
    download_packages 2>"$work/apt" || fail "$(cat "$work/apt")"
    for package in "$work"/*.deb; do
        dpkg -x "$package" "$root"
    done
    touch "$root/unpacked"
fi
system=$(cc -print-multiarch)
libraries=$root/usr/lib/$system:$root/lib/$system:$root/usr/lib/syslog-ng:$root/usr/lib

configure '[collection rs]\nnamespace = rs.log\n[query rs.by_uid]\nkey = uid\nfields = msg
[collection sng]\nnamespace = sng.messages\nkey = HOST\n'
logger=
trap '[[ -z $logger ]] || kill "$logger"; rm -rf "$work"' EXIT

start() {
    LD_LIBRARY_PATH=$libraries appshard run -- "$@" >"$work/logger" 2>&1 &
    logger=$!
}

stop() {
    kill "$logger"
    wait "$logger" || fail "the logger ended badly: $(cat "$work/logger")"
    logger=
}

# wait_for SECTION COUNT: waits for that many documents, and fails if none arrives for a minute.
wait_for() {
    local stored=0 before=0 deadline=$((SECONDS + 60))
    while [[ $stored -lt $2 ]]; do
        if ! kill -0 "$logger" || [[ $SECONDS -gt $deadline ]]; then
            fail "$stored of $2 messages: $(cat "$work/logger")"
        fi
        sleep 0.5
        stored=$(appshard status "$1" --json | grep -oE '"documents" : [0-9]+' | tail -n 1 | cut -d ' ' -f 3)
        [[ $stored -eq $before ]] || deadline=$((SECONDS + 60))
        before=$stored
    done
}

# check SECTION DATABASE TABLE KEY SAMPLE
check() {
    appshard find "$1" | grep -oE 'message [0-9]+' | cut -d ' ' -f 2 | sort -n | cmp - <(seq "$messages") || fail "$1: not each message once"
    expect_equal "$(rows_in_their_charsum_buckets "$APPSHARD_URI" "$2" "$3" "$4")" "$messages"
    expect_equal "$(appshard find "$1" "{\"$4\": \"$5\"}" | wc -l)" $(((messages + 993) / 1000))
    echo "$1: $messages messages, each stored once and in its bucket"
}

cat >"$work/rsyslog.conf" <<END
global(workDirectory="$work" localHostname="test" net.enableDNS="off")
module(load="imfile")
module(load="ommongodb")
template(name="doc" type="subtree" subtree="\$!")
input(type="imfile" File="$work/clicks" Tag="f" ruleset="clicks")
ruleset(name="clicks") {
  set \$!uid = re_extract(\$rawmsg, "uid=([a-z0-9]+)", 0, 1, "none");
  set \$!msg = \$rawmsg;
  action(type="ommongodb" uristr="$APPSHARD_URI" db="rs" collection="log" template="doc")
}
END
seq "$messages" | awk '{ print "message " $1 " uid=u" $1 % 1000 }' >"$work/clicks"
start "$root/usr/sbin/rsyslogd" -n -f "$work/rsyslog.conf" -i "$work/pid" -M "$root/usr/lib/$system/rsyslog"
wait_for rs "$messages"
stop
check rs rs log_by_uid uid u7

modules=$(echo "$root"/usr/lib/syslog-ng/[0-9]*)
cat >"$work/syslog-ng.conf" <<END
@version: ${modules##*/}
options { keep-hostname(yes); use-dns(no); dns-cache(no); };
source s { file("$work/lines" follow-freq(1)); };
destination d { mongodb(uri("$APPSHARD_URI/sng") collection("messages") workers(2)); };
log { source(s); destination(d); flags(flow-control); };
END
lines() {
    seq "$1" "$2" | awk '{ print "<14>Dec 25 08:00:01 host" $1 % 1000 " app[1]: message " $1 }' >>"$work/lines"
}
lines 1 $((messages * 3 / 4))
start "$root/usr/sbin/syslog-ng" -F -e --no-caps -f "$work/syslog-ng.conf" --module-path="$modules" \
    -R "$work/persist" -p "$work/pid" -c "$work/control"
wait_for sng $((messages / 2))
kill -HUP "$logger"
lines $((messages * 3 / 4 + 1)) "$messages"
wait_for sng "$messages"
wait_until 'the reload' grep -q 'reload finished' "$work/logger"
stop
check sng sng messages HOST host7
