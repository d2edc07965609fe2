#!/usr/bin/env bash
# Breaks the planner on purpose, one way at a time, in a copy. The differential test must catch each.
# shellcheck source=tests/scripts/check.sh
. tests/scripts/check.sh

cp -r Makefile libappshard tools "$work"
survivors=0

# mutate WHAT FILE SED-SCRIPT
mutate() {
    local file=libappshard/$2
    sed -z "$3" "$file" >"$work/$file"
    ! cmp -s "$file" "$work/$file" || fail "the mutation no longer applies: $1"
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

mutate 'an alternative forgets its earlier branches' plan/prune.c 's/unite(&any, &pruned_branch)/any = pruned_branch/'
mutate 'a regular expression counts as a value' plan/condition.c 's/value->value_type != BSON_TYPE_REGEX/true/'
mutate 'a collation is ignored' plan/condition.c 's/!(collated && /!(false \&\& /'
mutate 'a sort field need not be covered' plan/cover.c 's/sort_is_covered(fields, doc_child(arena, op->opts, "sort"))/true/'
mutate 'a branch stops at the limit, before the skip' plan/read_request.c 's/? skip + limit :/? limit :/'
mutate 'a range leaves out its upper end' plan/prune_ranges.c 's/kind != CONDITION_BELOW/kind != CONDITION_BELOW \&\& kind != CONDITION_AT_MOST/'
mutate 'the undated are never read' plan/prune.c 's/? pruned->undated/? false/'

[[ $survivors -eq 0 ]]
