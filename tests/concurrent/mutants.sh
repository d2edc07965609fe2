#!/usr/bin/env bash
# Breaks the write path on purpose. The concurrent test must catch each mutant.
# shellcheck source=tests/scripts/mutants.sh
. tests/scripts/mutants.sh

# Each mutation ends with the server and the layout on which the code that it breaks matters.
each_mutation() {
    "$1" 'a guarded update has no guard' write/guard.c \
        's/BCON_APPEND(filter, "[$]expr"[^;]*;//' "$TEST_REPLICA_SET" log
    "$1" "a guarded update drops the caller's filter" write/guard.c \
        's/if (filter_is_random(op->filter))/if (true)/' "$TEST_STANDALONE" log
    "$1" 'an upsert does not lock its filter' plan/write_plan.c \
        's/locks_filter = /locks_filter = false \&\& /' "$TEST_REPLICA_SET" split
    "$1" "an insert's rows are outside its transaction" plan/write_plan.c \
        's/!layout->inserts_log_first/false/' "$TEST_REPLICA_SET" log
    "$1" 'no intent is recovered' write/recovery.c \
        's/!may_have_intents(call)/true/' "$TEST_STANDALONE" log
    "$1" 'the log is not read again after the rows' write/rows.c \
        's/sync->has_switched = false;/return;/' "$TEST_STANDALONE" log
    "$1" 'a write of one misses a document that is being moved' plan/write_plan.c \
        's/search_may_miss_a_move(&planner, &plan, in_one_partition)/false/' "$TEST_REPLICA_SET" split
    "$1" 'a write of many goes to each collection in turn' plan/write_plan.c \
        's/is_resharding || starts_transactions(planner))) {/is_resharding)) {/' "$TEST_REPLICA_SET" split
}

# notices URI LAYOUT: a race needs luck, so it tries several seeds. A history that merely proved too
# little has found no fault, and neither has one that fails without the mutant too.
notices() {
    local test=("$BUILD/tests/concurrent" tests/concurrent/layouts.ini "$1" 400) violation seed
    with_mutant "${test[@]}" 1 20 "$2" >"$work/output" || true
    violation=$(grep '^Seed' "$work/output" | grep -v 'does enough to prove') || return 1
    read -r _ seed _ <<<"$violation"
    if ! "${test[@]}" "$seed" 1 "$2" >"$work/output"; then
        echo "the library itself fails: $(cat "$work/output")"
        return 1
    fi
    echo "$violation"
}

run_mutants
