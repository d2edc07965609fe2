/* Names and counts faults. */
#include "admin/verify/faults.h"

enum { MAX_EXAMPLES = 20, MAX_EXAMPLES_OF_ONE_KIND = 5 };

const char *const FAULT_WORDS[FAULT_KIND_COUNT] = {
    [FAULT_MISSING_ROW] = "missing_rows",
    [FAULT_STALE_ROW] = "stale_rows",
    [FAULT_ORPHANED_ROW] = "orphaned_rows",
    [FAULT_MISPLACED_ROW] = "misplaced_rows",
    [FAULT_MISPLACED_DOCUMENT] = "misplaced_documents",
    [FAULT_UNPLACEABLE_DOCUMENT] = "unplaceable_documents",
    [FAULT_REPEATED_ID] = "repeated_ids",
};

bool fault_is_surplus_row(const fault_t *fault)
{
    return fault->kind == FAULT_ORPHANED_ROW || fault->kind == FAULT_MISPLACED_ROW;
}

void fault_tally_add(arena_t *arena, fault_tally_t *tally, const fault_t *fault)
{
    if (tally->counts[fault->kind] < MAX_EXAMPLES_OF_ONE_KIND &&
        tally->examples.count < MAX_EXAMPLES) {
        bson_t *example = DOC(arena, "fault", BCON_UTF8(FAULT_WORDS[fault->kind]), "collection",
                              BCON_UTF8(fault->collection));
        BSON_APPEND_VALUE(example, "_id", &fault->id);
        list_add(&tally->examples, example);
    }
    tally->counts[fault->kind]++;
}

int64_t fault_tally_unrepairable(const fault_tally_t *tally)
{
    return tally->counts[FAULT_UNPLACEABLE_DOCUMENT] + tally->counts[FAULT_REPEATED_ID];
}
