#!/usr/bin/env bash
# Breaks the planner on purpose. The differential test must catch each mutant.
# shellcheck source=tests/scripts/mutants.sh
. tests/scripts/mutants.sh

each_mutation() {
    "$1" 'an alternative forgets its earlier branches' plan/prune.c 's/unite(&any, &pruned_branch)/any = pruned_branch/'
    "$1" 'a regular expression counts as a value' plan/condition.c 's/value->value_type != BSON_TYPE_REGEX/true/'
    "$1" 'a collation is ignored' plan/condition.c 's/!(collated && /!(false \&\& /'
    "$1" 'a sort field need not be covered' plan/cover.c 's/sort_is_covered(fields, doc_child(arena, op->opts, "sort"))/true/'
    "$1" 'a branch stops at the limit, before the skip' plan/read_request.c 's/? skip + limit :/? limit :/'
    "$1" 'a range leaves out its upper end' plan/prune_ranges.c 's/kind != CONDITION_BELOW/kind != CONDITION_BELOW \&\& kind != CONDITION_AT_MOST/'
    "$1" 'the undated are never read' plan/prune.c 's/return pruned->undated;/return false;/'
}

notices() {
    if with_mutant "$BUILD/tests/differential" tests/differential/layouts.ini 20000 1 \
        "$TEST_STANDALONE" >"$work/output" || ! grep -q '^Seed' "$work/output"; then
        return 1
    fi
    echo "$(grep -oE '^Seed [0-9]+' "$work/output"), $(grep -cE '^  [0-9]+:' "$work/output") steps"
}

run_mutants
