#include "admin/verify/recheck.h"

#include "base/clock.h"
#include "layout/names.h"
#include "layout/order.h"
#include "plan/union.h"

enum {
    BATCH_DOCUMENTS = 10000,
    BATCH_BYTES = 8 << 20,
    MAX_RECHECKED = 1000,
    RECHECKS = 3,
    RECHECK_MILLISECONDS = 100,
    MAX_EXAMPLES = 20,
    MAX_REPEATED_KEPT = 100000
};

typedef struct {
    audit_t *audit;
    call_t *call;
    const bson_t *projection;
    VEC(bson_value_t) repeated; /* their rows cannot be right for both documents */
    arena_t repeated_memory;
} court_t;

suspects_t suspects_new(call_t *call, doubt_t doubt, const table_t *copy)
{
    return (suspects_t){.doubt = doubt, .copy = copy, .spool = spool_new(&call->arena)};
}

bool suspects_add(call_t *call, suspects_t *suspects, const bson_t *doc, const char *collection,
                  const char *log_collection)
{
    bson_t *entry = doc_only(&call->arena, doc, NAMES("_id"));
    BSON_APPEND_UTF8(entry, "in", collection);
    BSON_APPEND_UTF8(entry, "log", log_collection);
    suspects->count++;
    suspects->largest_bytes = BSON_MAX(suspects->largest_bytes, doc->len);
    return spool_add(suspects->spool, entry, &call->failure.error);
}

static soughts_t soughts_of(arena_t *arena, const faults_t *cases, bool in_log)
{
    soughts_t soughts = {0};
    VEC_EACH (i, *cases) {
        const fault_t *item = &cases->items[i];
        const sought_t sought = {item->id, in_log ? item->log_collection : item->collection, NULL};
        VEC_PUSH(arena, soughts, sought);
    }
    return soughts;
}

/* NULL for a document that is gone or has no place. */
static const char *home_of(call_t *call, const table_t *table, const bson_t *doc)
{
    partition_t partition;
    return doc && place_stored(table, doc, &partition, NULL)
               ? partition_name(&call->arena, call_logical(call), table, partition)
               : NULL;
}

static bool judge_repeated(const court_t *court, const faults_t *cases, faults_t *faults)
{
    arena_t *arena = &court->call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *cases) {
        list_add_value(&ids, &cases->items[i].id);
    }
    docs_t places = {0};
    if (!seek_places(court->call, court->audit->log, &ids, &places)) {
        return false;
    }
    sought_t *found = arena_alloc(arena, places.count * sizeof *found);
    VEC_EACH (i, places) {
        found[i] = (sought_t){doc_value(places.items[i], "_id"),
                              doc_string(places.items[i], SOURCE_FIELD), NULL};
    }
    qsort(found, places.count, sizeof *found, value_compare_untyped);
    for (size_t i = 1; i < places.count; i++) {
        if (value_compare(&found[i - 1].id, &found[i].id) == 0) {
            VEC_PUSH(arena, *faults,
                     ((fault_t){FAULT_REPEATED_ID, found[i].id, found[i].collection,
                                found[i].collection}));
        }
    }
    return true;
}

static bool judge_places(const court_t *court, const faults_t *cases, faults_t *faults)
{
    call_t *call = court->call;
    const audit_t *audit = court->audit;
    const soughts_t docs = soughts_of(&call->arena, cases, true);
    if (!seek(call, audit->log, &docs, court->projection, false)) {
        return false;
    }
    VEC_EACH (i, docs) {
        const char *home = home_of(call, audit->log, docs.items[i].doc);
        VEC_EACH (t, audit->copies) {
            home = home_of(call, audit->copies.items[t], docs.items[i].doc) ? home : NULL;
        }
        fault_t fault = cases->items[i];
        fault.kind = home ? FAULT_MISPLACED_DOCUMENT : FAULT_UNPLACEABLE_DOCUMENT;
        if (docs.items[i].doc && (!home || strcmp(home, fault.collection) != 0)) {
            VEC_PUSH(&call->arena, *faults, fault);
        }
    }
    return true;
}

static bool judge_documents(const court_t *court, const table_t *copy, const faults_t *cases,
                            faults_t *faults)
{
    call_t *call = court->call;
    const soughts_t docs = soughts_of(&call->arena, cases, true);
    const soughts_t rows = soughts_of(&call->arena, cases, false);
    if (!seek(call, court->audit->log, &docs, court->projection, true)) {
        return false;
    }
    VEC_EACH (i, rows) {
        rows.items[i].collection = home_of(call, copy, docs.items[i].doc);
    }
    if (!seek(call, copy, &rows, NULL, false)) {
        return false;
    }
    bson_t *buffer = arena_doc(&call->arena);
    VEC_EACH (i, rows) {
        const sought_t *row = &rows.items[i];
        if (row->collection &&
            !(row->doc && bson_equal(row->doc, copy_of(copy, docs.items[i].doc, buffer)))) {
            VEC_PUSH(&call->arena, *faults,
                     ((fault_t){row->doc ? FAULT_STALE_ROW : FAULT_MISSING_ROW, row->id,
                                row->collection, docs.items[i].collection}));
        }
    }
    return true;
}

static bool judge_rows(const court_t *court, const table_t *copy, const faults_t *cases,
                       faults_t *faults)
{
    call_t *call = court->call;
    const soughts_t docs = soughts_of(&call->arena, cases, true);
    const soughts_t rows = soughts_of(&call->arena, cases, false);
    if (!seek(call, court->audit->log, &docs, court->projection, true) ||
        !seek(call, copy, &rows, DOC(&call->arena, "_id", BCON_INT32(1)), false)) {
        return false;
    }
    VEC_EACH (i, rows) {
        const char *home = home_of(call, copy, docs.items[i].doc);
        fault_t fault = cases->items[i];
        fault.kind = docs.items[i].doc ? FAULT_MISPLACED_ROW : FAULT_ORPHANED_ROW;
        if (rows.items[i].doc && (!home || strcmp(home, fault.collection) != 0)) {
            VEC_PUSH(&call->arena, *faults, fault);
        }
    }
    return true;
}

static bool judge_once(const court_t *court, const suspects_t *suspects, const faults_t *cases,
                       faults_t *faults)
{
    *faults = (faults_t){0};
    switch (suspects->doubt) {
    case DOUBT_REPEATED:
        return judge_repeated(court, cases, faults);
    case DOUBT_PLACE:
        return judge_places(court, cases, faults);
    case DOUBT_DOCUMENT:
        return judge_documents(court, suspects->copy, cases, faults);
    default:
        return judge_rows(court, suspects->copy, cases, faults);
    }
}

static void record(court_t *court, const faults_t *faults)
{
    audit_t *audit = court->audit;
    VEC_EACH (i, *faults) {
        const fault_t *fault = &faults->items[i];
        if (audit->counts[fault->kind]++ < MAX_EXAMPLES / 4 &&
            audit->examples.count < MAX_EXAMPLES) {
            bson_t *example = DOC(&court->call->arena, "fault", BCON_UTF8(FAULT_WORDS[fault->kind]),
                                  "collection", BCON_UTF8(fault->collection));
            BSON_APPEND_VALUE(example, "_id", &fault->id);
            list_add(&audit->examples, example);
        }
        if (fault->kind == FAULT_REPEATED_ID && court->repeated.count < MAX_REPEATED_KEPT) {
            VEC_PUSH(&court->repeated_memory, court->repeated,
                     arena_value(&court->repeated_memory, &fault->id));
        }
    }
    if (faults->count > 0 && faults->items[0].kind == FAULT_REPEATED_ID) {
        qsort(court->repeated.items, court->repeated.count, sizeof(bson_value_t),
              value_compare_untyped);
    }
}

/* A few faults may be writes caught between two steps. Many are not. */
static bool judge_batch(court_t *court, const suspects_t *suspects, const faults_t *cases)
{
    faults_t faults;
    bool ok = judge_once(court, suspects, cases, &faults);
    for (int round = 0; ok && round < RECHECKS && faults.count > 0 && faults.count <= MAX_RECHECKED;
         round++) {
        const faults_t again = faults;
        clock_sleep_milliseconds(RECHECK_MILLISECONDS);
        ok = judge_once(court, suspects, &again, &faults);
    }
    if (!ok || faults.count == 0) {
        return ok;
    }
    record(court, &faults);
    return !court->audit->mend || court->audit->mend(court->audit, &faults);
}

static bool read_cases(const court_t *court, const suspects_t *suspects, faults_t *cases,
                       int64_t *taken)
{
    call_t *call = court->call;
    const size_t size = BSON_MIN(job_batch_size(court->audit->job, BATCH_DOCUMENTS),
                                 (size_t)BATCH_BYTES / (suspects->largest_bytes + 1) + 1);
    const bson_t *entry;
    while (cases->count < size && spool_next(suspects->spool, &entry, &call->failure.error) &&
           entry) {
        entry = arena_copy(&call->arena, entry);
        const fault_t item = {.id = doc_value(entry, "_id"),
                              .collection = doc_string(entry, "in"),
                              .log_collection = doc_string(entry, "log")};
        ++*taken;
        if (court->repeated.count == 0 ||
            !bsearch(&item.id, court->repeated.items, court->repeated.count, sizeof(bson_value_t),
                     value_compare_untyped)) {
            VEC_PUSH(&call->arena, *cases, item);
        }
    }
    return !call_failed(call);
}

bool suspects_judge(audit_t *audit, suspects_t *lists, size_t count)
{
    call_t *call = audit->job->call;
    court_t court = {.audit = audit,
                     .call = call,
                     .projection = copies_projection(&call->arena, audit->log, &audit->copies)};
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += lists[i].count;
    }
    int64_t done = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count;) {
        const arena_t mark = call->arena;
        faults_t cases = {0};
        ok = read_cases(&court, &lists[i], &cases, &done) &&
             (cases.count == 0 ||
              (judge_batch(&court, &lists[i], &cases) &&
               job_progress(audit->job, audit->mend ? "mending" : "looking closer", done, total)));
        i += cases.count == 0 ? 1 : 0;
        job_pace(audit->job, cases.count);
        arena_rewind(&call->arena, &mark);
    }
    arena_free(&court.repeated_memory);
    return ok;
}
