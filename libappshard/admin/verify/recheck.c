/* Turns suspects into faults, by reading their documents and rows anew. */
#include "admin/verify/recheck.h"

#include "base/clock.h"
#include "catalog/catalog.h"
#include "layout/order.h"
#include "plan/ttl.h"
#include "read/by_id.h"
#include "write/copies.h"

enum {
    RECHECK_BATCH_SIZE = 10000,
    MAX_BATCH_BYTES = 8 << 20,
    MAX_FAULTS_TO_CONFIRM = 1000,
    MAX_CONFIRMATIONS = 3,
    CONFIRMATION_PAUSE_MILLISECONDS = 100,
    MAX_REPEATED_IDS_KEPT = 100000,
};

typedef struct {
    const audit_spec_t *spec;
    call_t *call;
    fault_tally_t *tally;
    int64_t done; /* These two count suspects, for the progress report. */
    int64_t total;

    /* One row cannot be right for two documents, so the ids that the log repeats are left out of
     * the later lists. They are sorted, and have an arena of their own to outlive their batch. */
    VEC(bson_value_t) repeated_ids;
    arena_t repeated_ids_arena;
} recheck_t;

static id_lookups_t lookups_in_log(arena_t *arena, const suspects_t *suspects)
{
    id_lookups_t lookups = {0};
    VEC_EACH (i, *suspects) {
        const id_lookup_t lookup = {suspects->items[i].id, suspects->items[i].log_collection, NULL};
        VEC_PUSH(arena, lookups, lookup);
    }
    return lookups;
}

static void add_fault(arena_t *arena, faults_t *faults, fault_kind_t kind, const suspect_t *where)
{
    const fault_t fault = {kind, where->id, where->collection, where->log_collection};
    VEC_PUSH(arena, *faults, fault);
}

/* Returns the table's collection for a document, or NULL if `doc` is NULL or has no partition. */
static const char *right_collection(call_t *call, const table_t *table, const bson_t *doc)
{
    partition_t partition;
    if (!doc || !place_stored(table, doc, &partition, NULL)) {
        return NULL;
    }
    return catalog_partition_name(call, table, partition);
}

static status_t check_repeated_ids(const recheck_t *recheck, const suspects_t *suspects,
                                   faults_t *faults)
{
    arena_t *arena = &recheck->call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *suspects) {
        list_add_value(&ids, &suspects->items[i].id);
    }
    id_lookups_t places = {0};
    TRY(locate_ids(recheck->call, recheck->spec->log, &ids, &places));
    lookups_sort(&places);
    for (size_t i = 1; i < places.count; i++) {
        const id_lookup_t *place = &places.items[i];
        if (value_compare(&places.items[i - 1].id, &place->id) == 0) {
            const suspect_t where = {place->id, place->collection, place->collection};
            add_fault(arena, faults, FAULT_REPEATED_ID, &where);
        }
    }
    return STATUS_OK;
}

static status_t check_placements(const recheck_t *recheck, const suspects_t *suspects,
                                 faults_t *faults)
{
    call_t *call = recheck->call;
    const audit_spec_t *spec = recheck->spec;
    const id_lookups_t docs = lookups_in_log(&call->arena, suspects);
    const lookup_query_t query = {.table = spec->log,
                                  .projection =
                                      copies_projection(&call->arena, spec->log, &spec->copies)};
    TRY(lookup_in_place(call, &query, &docs));
    VEC_EACH (i, docs) {
        const suspect_t *suspect = &suspects->items[i];
        const bson_t *doc = docs.items[i].doc;
        if (!doc) {
            continue;
        }
        const char *right = right_collection(call, spec->log, doc);
        if (!right || !every_table_can_place(&spec->copies, doc)) {
            add_fault(&call->arena, faults, FAULT_UNPLACEABLE_DOCUMENT, suspect);
        } else if (strcmp(right, suspect->collection) != 0) {
            add_fault(&call->arena, faults, FAULT_MISPLACED_DOCUMENT, suspect);
        }
    }
    return STATUS_OK;
}

static status_t check_copies(const recheck_t *recheck, const suspect_list_t *list,
                             const suspects_t *suspects, faults_t *faults)
{
    static const fault_kind_t KINDS[] = {[COPY_MISSING] = FAULT_MISSING_ROW,
                                         [COPY_STALE] = FAULT_STALE_ROW,
                                         [COPY_ORPHANED] = FAULT_ORPHANED_ROW,
                                         [COPY_MISPLACED] = FAULT_MISPLACED_ROW};
    call_t *call = recheck->call;
    dirty_docs_t docs = {0};
    VEC_EACH (i, *suspects) {
        const suspect_t *suspect = &suspects->items[i];
        const dirty_doc_t doc = {.id = suspect->id,
                                 .log_collection = suspect->log_collection,
                                 .stray =
                                     list->kind == SUSPECT_DOCUMENT ? NULL : suspect->collection};
        VEC_PUSH(&call->arena, docs, doc);
    }
    TRY(copies_read(call, recheck->spec->log, &recheck->spec->copies, &docs));
    copy_verdict_t *verdicts;
    TRY(copies_compare(call, list->copy, &docs, &verdicts));
    VEC_EACH (i, docs) {
        const suspect_t where = {docs.items[i].id, verdicts[i].collection,
                                 docs.items[i].log_collection};
        if (verdicts[i].fault != COPY_RIGHT) {
            add_fault(&call->arena, faults, KINDS[verdicts[i].fault], &where);
        }
    }
    return STATUS_OK;
}

/* Sets `faults` to what is wrong with some suspects of the list at this moment. */
static status_t find_faults(const recheck_t *recheck, const suspect_list_t *list,
                            const suspects_t *suspects, faults_t *faults)
{
    *faults = (faults_t){0};
    switch (list->kind) {
    case SUSPECT_REPEATED_ID:
        return check_repeated_ids(recheck, suspects, faults);
    case SUSPECT_PLACEMENT:
        return check_placements(recheck, suspects, faults);
    default:
        return check_copies(recheck, list, suspects, faults);
    }
}

/* A few faults may be writes that were caught between two of their steps, so they are looked up
 * again after a pause, and only those that last are kept. Many at once have another cause. */
static status_t confirm_faults(const recheck_t *recheck, const suspect_list_t *list,
                               faults_t *faults)
{
    for (int round = 0; round < MAX_CONFIRMATIONS; round++) {
        if (faults->count == 0 || faults->count > MAX_FAULTS_TO_CONFIRM) {
            break;
        }
        suspects_t suspects = {0};
        VEC_EACH (i, *faults) {
            const fault_t *fault = &faults->items[i];
            const suspect_t suspect = {fault->id, fault->collection, fault->log_collection};
            VEC_PUSH(&recheck->call->arena, suspects, suspect);
        }
        clock_sleep_milliseconds(CONFIRMATION_PAUSE_MILLISECONDS);
        TRY(find_faults(recheck, list, &suspects, faults));
    }
    return STATUS_OK;
}

/* Returns the collection that still has the document or its row, where a TTL index may have taken
 * the other; or NULL. */
static const char *surviving_collection(const fault_t *fault)
{
    if (fault->kind == FAULT_MISSING_ROW) {
        return fault->log_collection;
    }
    return fault->kind == FAULT_ORPHANED_ROW ? fault->collection : NULL;
}

/* The server deletes an expired document and its rows one after another; see plan/ttl.h. A table
 * that is being built gets no such benefit of the doubt, because only this audit brings it the
 * writes that were made during its copy. */
static status_t forgive_expired(const recheck_t *recheck, const table_t *copy, faults_t *faults)
{
    call_t *call = recheck->call;
    const bson_t *ttls = ttl_indexes(&call->arena, catalog_record(call)->schema.indexes);
    if (bson_empty(ttls) || !copy || copy->state == TABLE_BUILDING) {
        return STATUS_OK;
    }
    int64_t now;
    TRY(server_now(call, &now));
    const bson_t *expired = ttl_expired_filter(&call->arena, ttls, now);
    id_lookups_t survivors = {0};
    VEC_EACH (i, *faults) {
        const id_lookup_t lookup = {.id = faults->items[i].id,
                                    .collection = surviving_collection(&faults->items[i])};
        VEC_PUSH(&call->arena, survivors, lookup);
    }
    const bson_t *is_current = DOC(&call->arena, "$nor", "[", BCON_DOCUMENT(expired), "]");
    TRY(lookup_in_place(call, &(lookup_query_t){.table = copy, .condition = is_current},
                        &survivors));
    size_t kept = 0;
    VEC_EACH (i, *faults) {
        if (!surviving_collection(&faults->items[i]) || survivors.items[i].doc) {
            faults->items[kept++] = faults->items[i];
        }
    }
    faults->count = kept;
    return STATUS_OK;
}

static void keep_repeated_ids(recheck_t *recheck, const faults_t *faults)
{
    arena_t *arena = &recheck->repeated_ids_arena;
    VEC_EACH (i, *faults) {
        if (recheck->repeated_ids.count < MAX_REPEATED_IDS_KEPT) {
            VEC_PUSH(arena, recheck->repeated_ids, arena_value(arena, &faults->items[i].id));
        }
    }
    qsort(recheck->repeated_ids.items, recheck->repeated_ids.count, sizeof(bson_value_t),
          value_compare_untyped);
}

static bool is_known_repeated_id(const recheck_t *recheck, const bson_value_t *id)
{
    return recheck->repeated_ids.count > 0 &&
           bsearch(id, recheck->repeated_ids.items, recheck->repeated_ids.count,
                   sizeof(bson_value_t), value_compare_untyped);
}

static status_t recheck_batch(recheck_t *recheck, const suspect_list_t *list,
                              const suspects_t *suspects)
{
    const audit_spec_t *spec = recheck->spec;
    faults_t faults;
    TRY(find_faults(recheck, list, suspects, &faults));
    TRY(forgive_expired(recheck, list->copy, &faults));
    TRY(confirm_faults(recheck, list, &faults));
    if (faults.count == 0) {
        return STATUS_OK;
    }
    VEC_EACH (i, faults) {
        fault_tally_add(&recheck->call->arena, recheck->tally, &faults.items[i]);
    }
    if (list->kind == SUSPECT_REPEATED_ID) {
        keep_repeated_ids(recheck, &faults);
    }
    if (!spec->repair) {
        return STATUS_OK;
    }
    return spec->repair(&faults, spec->repair_context);
}

/* The batch is empty only at the end of the list. */
static status_t read_batch(recheck_t *recheck, const suspect_list_t *list, suspects_t *suspects)
{
    const size_t fitting = (size_t)MAX_BATCH_BYTES / (list->largest_bytes + 1) + 1;
    const size_t size = BSON_MIN(job_batch_size(recheck->spec->job, RECHECK_BATCH_SIZE), fitting);
    while (suspects->count < size) {
        suspect_t suspect;
        bool found = false;
        TRY(suspect_list_next(recheck->call, list, &suspect, &found));
        if (!found) {
            break;
        }
        recheck->done++;
        if (!is_known_repeated_id(recheck, &suspect.id)) {
            VEC_PUSH(&recheck->call->arena, *suspects, suspect);
        }
    }
    return STATUS_OK;
}

static status_t recheck_list(recheck_t *recheck, const suspect_list_t *list)
{
    const job_t *job = recheck->spec->job;
    const char *step = recheck->spec->repair ? "mending" : "looking closer";
    size_t batch_size;
    do {
        const arena_t mark = recheck->call->arena;
        suspects_t suspects = {0};
        TRY(read_batch(recheck, list, &suspects));
        batch_size = suspects.count;
        if (batch_size > 0) {
            TRY(recheck_batch(recheck, list, &suspects));
            TRY(job_progress(job, step, recheck->done, recheck->total));
        }
        job_pace(job, batch_size);
        arena_rewind(&recheck->call->arena, &mark);
    } while (batch_size > 0);
    return STATUS_OK;
}

status_t recheck_suspects(const audit_spec_t *spec, const suspect_lists_t *lists,
                          fault_tally_t *tally)
{
    call_t *call = spec->job->call;
    recheck_t recheck = {
        .spec = spec, .call = call, .tally = tally, .total = suspect_lists_total(lists)};
    status_t status = STATUS_OK;
    for (size_t i = 0; !status && i < lists->count; i++) {
        status = recheck_list(&recheck, &lists->items[i]);
    }
    arena_free(&recheck.repeated_ids_arena);
    return status;
}
