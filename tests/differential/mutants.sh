#!/usr/bin/env bash
# Breaks the planner on purpose, one way at a time, in a copy. The differential test must catch each.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

# each_mutation COMMAND: runs COMMAND WHAT FILE SED-SCRIPT for each mutation.
each_mutation() {
    "$1" 'an alternative forgets its earlier branches' plan/prune.c 's/unite(&any, &pruned_branch)/any = pruned_branch/'
    "$1" 'a regular expression counts as a value' plan/condition.c 's/value->value_type != BSON_TYPE_REGEX/true/'
    "$1" 'a collation is ignored' plan/condition.c 's/!(collated && /!(false \&\& /'
    "$1" 'a sort field need not be covered' plan/cover.c 's/sort_is_covered(fields, doc_child(arena, op->opts, "sort"))/true/'
    "$1" 'a branch stops at the limit, before the skip' plan/read_request.c 's/? skip + limit :/? limit :/'
    "$1" 'a range leaves out its upper end' plan/prune_ranges.c 's/kind != CONDITION_BELOW/kind != CONDITION_BELOW \&\& kind != CONDITION_AT_MOST/'
    "$1" 'the undated are never read' plan/prune.c 's/return pruned->undated;/return false;/'
}

# The mutations match the source as text, so an edit can leave one with nothing to change.
check_mutation() {
    local file=libappshard/$2
    [[ -f $file ]] || fail "$file is missing, which this mutation edits: $1"
    sed -z "$3" "$file" >"$work/mutant.c"
    ! cmp -s "$file" "$work/mutant.c" || fail "$3 finds nothing in $file, for this mutation: $1"
}

test_mutant() {
    local file=libappshard/$2
    sed -z "$3" "$file" >"$work/$file"
    env -u MAKEFLAGS make -s -j"$(nproc)" -C "$work" BUILD=build CFLAGS=-w build/lib/libappshard.so
    if LD_PRELOAD=$work/build/lib/libappshard.so "$BUILD/tests/differential" tests/differential/layouts.ini 20000 1 \
        "$TEST_STANDALONE" >"$work/output" || ! grep -q '^Seed' "$work/output"; then
        echo "SURVIVED  $1"
        survivors=$((survivors + 1))
    else
        echo "caught    $1: $(grep -oE '^Seed [0-9]+' "$work/output"), $(grep -cE '^  [0-9]+:' "$work/output") steps"
    fi
    cp "$file" "$work/$file"
}

each_mutation check_mutation

cp -r Makefile libappshard tools "$work"
survivors=0
each_mutation test_mutant
[[ $survivors -eq 0 ]]
