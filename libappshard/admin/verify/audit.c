#include "admin/verify/audit.h"

#include "admin/sizes.h"
#include "admin/verify/recheck.h"
#include "base/clock.h"
#include "base/path.h"
#include "catalog/inventory.h"
#include "layout/hash.h"
#include "layout/names.h"

#include <xxhash.h>

enum {
    SLOTS = 1 << 22,
    SEEN_BITS = 1 << 27,
    SEEN_PROBES = 4,
    PROGRESS_EVERY = 10000,
    GRACE_MILLISECONDS = 1500
};

const char *const FAULT_WORDS[FAULT_KINDS] = {"missing_rows",        "stale_rows",
                                              "orphaned_rows",       "misplaced_rows",
                                              "misplaced_documents", "unplaceable_documents",
                                              "repeated_ids"};

typedef struct {
    audit_t *audit;
    call_t *call;
    bool listing; /* the second pass */
    uint32_t *slots;
    uint8_t *seen; /* a Bloom filter of ids, where the log is split */
    bson_t *buffer;
    suspects_t *suspects; /* repeated, places, and then documents and rows for each copy */
    int64_t done;
    int64_t total;
    /* What is being read. */
    size_t copy;
    const char *collection;
    partition_t partition;
} pass_t;

const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies)
{
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    const strings_t placing = table_partition_key(arena, log);
    VEC_EACH (i, placing) {
        strings_add_once(arena, &fields, path_root(arena, placing.items[i]));
    }
    VEC_EACH (t, *copies) {
        if (table_is_log(copies->items[t])) {
            return NULL;
        }
        VEC_EACH (i, copies->items[t]->fields) {
            strings_add_once(arena, &fields, copies->items[t]->fields.items[i]);
        }
    }
    return projection_of(arena, &fields);
}

const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer)
{
    if (table_is_log(table)) {
        return doc;
    }
    bson_reinit(buffer);
    row_append(buffer, &table->fields, doc);
    return buffer;
}

static uint64_t hash_of_id(arena_t *arena, const bson_t *doc)
{
    const bson_value_t id = doc_value(doc, "_id");
    const uint64_t hash = hash_value(METHOD_XXH3, &id);
    const bson_t *alone = hash ? NULL : doc_only(arena, doc, NAMES("_id"));
    return alone ? XXH3_64bits(bson_get_data(alone), alone->len) : hash;
}

static uint32_t *slot_of(const pass_t *pass, size_t copy, uint64_t id_hash)
{
    return &pass->slots[(id_hash + copy * UINT64_C(0x9E3779B97F4A7C15)) % SLOTS];
}

static uint32_t hash_of_row(const bson_t *row, size_t copy, partition_t partition)
{
    const uint64_t place = (uint64_t)(uint32_t)partition.period << 32U | (uint64_t)copy << 24U |
                           (uint64_t)partition.value << 12U | partition.bucket;
    return (uint32_t)XXH3_64bits_withSeed(bson_get_data(row), row->len, place) | 1U;
}

static bool was_seen(const pass_t *pass, uint64_t id_hash)
{
    bool seen = true;
    for (uint64_t probe = 0; probe < SEEN_PROBES; probe++) {
        const uint64_t bit = (id_hash + probe * (id_hash >> 32U | 1U)) % SEEN_BITS;
        const uint8_t mask = (uint8_t)(1U << (bit % 8));
        seen = seen && (pass->seen[bit / 8] & mask);
        pass->seen[bit / 8] |= mask;
    }
    return seen;
}

/* Without the time field in a table, a bounded audit can only look up each document's row. */
static bool can_be_scanned(const audit_t *audit, const table_t *copy)
{
    return !audit->since || path_within_any(doc_first_key(audit->since), &copy->fields);
}

static bool count_one(pass_t *pass)
{
    return ++pass->done % PROGRESS_EVERY != 0 ||
           job_progress(pass->audit->job, pass->listing ? "listing differences" : "comparing",
                        pass->done, pass->total);
}

static bool suspect_document(const pass_t *pass, size_t list, const bson_t *doc)
{
    return suspects_add(pass->call, &pass->suspects[list], doc, pass->collection, pass->collection);
}

static bool visit_document(const bson_t *doc, void *context)
{
    pass_t *pass = context;
    audit_t *audit = pass->audit;
    const uint64_t id_hash = hash_of_id(&pass->call->arena, doc);
    partition_t partition;
    bool in_place = place_stored(audit->log, doc, &partition, NULL) &&
                    partition_compare(&partition, &pass->partition) == 0;
    bool ok = count_one(pass);
    VEC_EACH (t, audit->copies) {
        const table_t *copy = audit->copies.items[t];
        uint32_t *slot = slot_of(pass, t, id_hash);
        if (!place_stored(copy, doc, &partition, NULL)) {
            in_place = false;
        } else if (can_be_scanned(audit, copy) ? pass->listing && *slot != 0 : !pass->listing) {
            ok = ok && suspect_document(pass, 2 + 2 * t, doc);
        } else if (can_be_scanned(audit, copy) && !pass->listing) {
            *slot += hash_of_row(copy_of(copy, doc, pass->buffer), t, partition);
        }
    }
    if (pass->listing) {
        return ok;
    }
    audit->documents++;
    return ok && (!pass->seen || !was_seen(pass, id_hash) || suspect_document(pass, 0, doc)) &&
           (in_place || suspect_document(pass, 1, doc));
}

static bool visit_row(const bson_t *row, void *context)
{
    pass_t *pass = context;
    call_t *call = pass->call;
    uint32_t *slot = slot_of(pass, pass->copy, hash_of_id(&call->arena, row));
    if (!pass->listing) {
        *slot -= hash_of_row(row, pass->copy, pass->partition);
        pass->audit->rows++;
    } else if (*slot != 0) {
        partition_t partition;
        (void)place_stored(pass->audit->log, row, &partition, NULL);
        if (!suspects_add(
                call, &pass->suspects[3 + 2 * pass->copy], row, pass->collection,
                partition_name(&call->arena, call_logical(call), pass->audit->log, partition))) {
            return false;
        }
    }
    return count_one(pass);
}

static bool scan_table(pass_t *pass, const table_t *table, const bson_t *projection,
                       bool (*visit)(const bson_t *doc, void *context))
{
    const bson_t *since = pass->audit->since;
    bson_t *opts = arena_doc(&pass->call->arena);
    if (projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", projection);
    }
    collection_set_t existing;
    bool ok = inventory_of_table(pass->call, table, &existing);
    const bson_value_t first_time = doc_value(since ? pass->audit->job->opts : NULL, "since");
    for (size_t i = 0; ok && i < existing.names.count; i++) {
        pass->collection = existing.names.items[i];
        pass->partition = existing.partitions.items[i];
        const bool too_early =
            first_time.value_type == BSON_TYPE_DATE_TIME && table->period != PERIOD_NONE &&
            pass->partition.period < period_of(table->period, first_time.value.v_datetime);
        ok = too_early ||
             (job_progress(pass->audit->job, pass->listing ? "listing differences" : "comparing",
                           pass->done, pass->total) &&
              scan_each(pass->call, pass->collection, since, opts, visit, pass));
    }
    return ok;
}

static bool scan_all(pass_t *pass)
{
    const audit_t *audit = pass->audit;
    pass->done = 0;
    bool ok = scan_table(pass, audit->log,
                         copies_projection(&pass->call->arena, audit->log, &audit->copies),
                         visit_document);
    for (pass->copy = 0; ok && pass->copy < audit->copies.count; pass->copy++) {
        const table_t *copy = audit->copies.items[pass->copy];
        ok = !can_be_scanned(audit, copy) || scan_table(pass, copy, NULL, visit_row);
    }
    return ok;
}

static bool is_uneven(const uint32_t *slots)
{
    uint32_t any = 0;
    for (size_t i = 0; i < SLOTS; i++) {
        any |= slots[i];
    }
    return any != 0;
}

static bool find_suspects(pass_t *pass)
{
    const audit_t *audit = pass->audit;
    collection_set_t existing;
    sizes_t sizes = {0};
    if (!inventory_of_table(pass->call, audit->log, &existing) ||
        !sizes_add_all(pass->call, &existing.names, &sizes)) {
        return false;
    }
    pass->total = audit->since ? -1 : sizes.documents * (int64_t)(1 + audit->copies.count);
    pass->slots = bson_malloc0(SLOTS * sizeof *pass->slots);
    pass->seen = table_is_split(audit->log) ? bson_malloc0(SEEN_BITS / 8) : NULL;
    bool ok = scan_all(pass);
    bson_free(pass->seen);
    pass->listing = true;
    ok = ok && (!is_uneven(pass->slots) || scan_all(pass));
    bson_free(pass->slots);
    return ok;
}

bool audit_run(audit_t *audit)
{
    call_t *call = audit->job->call;
    audit->examples = list_new(&call->call_arena);
    const arena_t mark = call->arena;
    const size_t lists = 2 + 2 * audit->copies.count;
    pass_t pass = {.audit = audit,
                   .call = call,
                   .buffer = arena_doc(&call->arena),
                   .suspects = arena_alloc(&call->arena, lists * sizeof(suspects_t))};
    pass.suspects[0] = suspects_new(call, DOUBT_REPEATED, NULL);
    pass.suspects[1] = suspects_new(call, DOUBT_PLACE, NULL);
    VEC_EACH (t, audit->copies) {
        pass.suspects[2 + 2 * t] = suspects_new(call, DOUBT_DOCUMENT, audit->copies.items[t]);
        pass.suspects[3 + 2 * t] = suspects_new(call, DOUBT_ROW, audit->copies.items[t]);
    }
    bool ok = find_suspects(&pass);
    int64_t suspected = 0;
    for (size_t i = 0; i < lists; i++) {
        suspected += pass.suspects[i].count;
    }
    /* A streaming writer holds rows back for a second. Mending one of those does no harm. */
    if (ok && suspected > 0 && !audit->mend) {
        clock_sleep_milliseconds(GRACE_MILLISECONDS);
    }
    ok = ok && suspects_judge(audit, pass.suspects, lists);
    arena_rewind(&call->arena, &mark);
    return ok;
}
