/* Compares tables by checksums, in fixed memory and in any order.
 *
 * Each id has one slot in a table of checksums for each copy. The first pass adds the hash of each
 * row that should exist to its slot, and subtracts the hash of each row that does. A slot that ends
 * at zero is in order. Only if some slot does not, a second pass lists all ids of those slots. Many
 * ids share a slot, and writers are at work, so most of those suspects may be innocent. */
#include "admin/verify/compare.h"

#include "admin/sizes.h"
#include "base/path.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "layout/hash.h"
#include "read/scan.h"
#include "write/copies.h"

#include <xxhash.h>

enum {
    SLOT_COUNT = 1 << 22,
    BLOOM_BITS = 1 << 27,
    BLOOM_PROBES = 4,
    DOCUMENTS_PER_PROGRESS_REPORT = 10000,
};

typedef struct {
    const char *step; /* The text for the progress report. */
    doc_visitor_t visit_document;
    doc_visitor_t visit_row;
} pass_t;

typedef struct {
    const audit_spec_t *spec;
    call_t *call;
    const bson_t *time_filter; /* NULL unless the audit is bounded by time. */
    const suspect_lists_t *suspects;
    scan_counts_t *counts;

    uint32_t *slots;
    uint8_t *seen_ids; /* A Bloom filter, during the first pass over a split log; otherwise NULL. */
    bson_t *row_buffer;

    /* The pass that is running, and where it is. */
    const pass_t *pass;
    int64_t done;
    int64_t total;
    size_t copy; /* A position in the spec's `copies`, while rows are being read. */
    const char *collection;
    partition_t partition;
} comparison_t;

/* The placement hash gives equal numbers of different types one value, as an id needs. It is 0 for
 * the types that it does not hash, and those ids are hashed by their bytes. */
static uint64_t hash_of_id(arena_t *arena, const bson_t *doc)
{
    const bson_value_t id = doc_value(doc, "_id");
    const uint64_t hash = hash_value(METHOD_XXH3, &id);
    if (hash != 0) {
        return hash;
    }
    const bson_t *only_id = doc_only(arena, doc, NAMES("_id"));
    return XXH3_64bits(bson_get_data(only_id), only_id->len);
}

/* A large odd constant sets the slots of one id far apart for different copies. */
static uint32_t *slot_of(const comparison_t *comparison, size_t copy, uint64_t id_hash)
{
    return &comparison->slots[(id_hash + copy * UINT64_C(0x9E3779B97F4A7C15)) % SLOT_COUNT];
}

/* The hash includes the row's table and partition, so that a misplaced row does not cancel out. It
 * is never 0, so that every row changes its slot. */
static uint32_t hash_of_row(const bson_t *row, size_t copy, partition_t partition)
{
    const uint64_t place = (uint64_t)(uint32_t)partition.period << 32U | (uint64_t)copy << 24U |
                           (uint64_t)partition.value << 12U | partition.bucket;
    return (uint32_t)XXH3_64bits_withSeed(bson_get_data(row), row->len, place) | 1U;
}

/* Adds an id to the Bloom filter, and returns whether it may have been there already. */
static bool bloom_add(uint8_t *bits, uint64_t id_hash)
{
    bool was_there = true;
    for (uint64_t probe = 0; probe < BLOOM_PROBES; probe++) {
        const uint64_t bit = (id_hash + probe * (id_hash >> 32U | 1U)) % BLOOM_BITS;
        const uint8_t mask = (uint8_t)(1U << (bit % 8));
        was_there = was_there && (bits[bit / 8] & mask);
        bits[bit / 8] |= mask;
    }
    return was_there;
}

/* An audit that is bounded by time can select the rows of a table only if they hold the time field.
 * For any other table it looks up the row of every document instead. */
static bool can_be_scanned(const audit_spec_t *spec, const table_t *copy)
{
    return !spec->time_field || path_within_any(spec->time_field, &copy->fields);
}

static status_t report_progress(const comparison_t *comparison)
{
    return job_progress(comparison->spec->job, comparison->pass->step, comparison->done,
                        comparison->total);
}

static status_t count_visit(comparison_t *comparison)
{
    comparison->done++;
    if (comparison->done % DOCUMENTS_PER_PROGRESS_REPORT != 0) {
        return STATUS_OK;
    }
    return report_progress(comparison);
}

static status_t suspect_document(const comparison_t *comparison, suspect_kind_t kind, size_t copy,
                                 const bson_t *doc)
{
    return suspect_list_add(comparison->call, suspect_list_of(comparison->suspects, kind, copy),
                            doc, comparison->collection, comparison->collection);
}

/* ---- The first pass ---- */

/* Adds each row that the document should have to its slot. Clears `is_placeable` if some copy has
 * no partition for the document. */
static status_t add_expected_rows(const comparison_t *comparison, const bson_t *doc,
                                  uint64_t id_hash, bool *is_placeable)
{
    const audit_spec_t *spec = comparison->spec;
    VEC_EACH (t, spec->copies) {
        const table_t *copy = spec->copies.items[t];
        partition_t partition;
        if (!place_stored(copy, doc, &partition, NULL)) {
            *is_placeable = false;
        } else if (can_be_scanned(spec, copy)) {
            const bson_t *row = copy_of(copy, doc, comparison->row_buffer);
            *slot_of(comparison, t, id_hash) += hash_of_row(row, t, partition);
        } else {
            TRY(suspect_document(comparison, SUSPECT_DOCUMENT, t, doc));
        }
    }
    return STATUS_OK;
}

static status_t sum_document(const bson_t *doc, void *context)
{
    comparison_t *comparison = context;
    TRY(count_visit(comparison));
    comparison->counts->documents++;
    const uint64_t id_hash = hash_of_id(&comparison->call->arena, doc);
    partition_t partition;
    bool is_placeable = place_stored(comparison->spec->log, doc, &partition, NULL);
    TRY(add_expected_rows(comparison, doc, id_hash, &is_placeable));
    if (comparison->seen_ids) {
        const bool may_repeat = bloom_add(comparison->seen_ids, id_hash);
        if (may_repeat) {
            TRY(suspect_document(comparison, SUSPECT_REPEATED_ID, 0, doc));
        }
    }
    if (!is_placeable || partition_compare(&partition, &comparison->partition) != 0) {
        TRY(suspect_document(comparison, SUSPECT_PLACEMENT, 0, doc));
    }
    return STATUS_OK;
}

static status_t sum_row(const bson_t *row, void *context)
{
    comparison_t *comparison = context;
    const uint64_t id_hash = hash_of_id(&comparison->call->arena, row);
    *slot_of(comparison, comparison->copy, id_hash) -=
        hash_of_row(row, comparison->copy, comparison->partition);
    comparison->counts->rows++;
    return count_visit(comparison);
}

static const pass_t SUM_PASS = {"comparing", sum_document, sum_row};

/* ---- The second pass ---- */

static status_t list_document(const bson_t *doc, void *context)
{
    comparison_t *comparison = context;
    const audit_spec_t *spec = comparison->spec;
    TRY(count_visit(comparison));
    const uint64_t id_hash = hash_of_id(&comparison->call->arena, doc);
    VEC_EACH (t, spec->copies) {
        const table_t *copy = spec->copies.items[t];
        partition_t partition;
        if (*slot_of(comparison, t, id_hash) != 0 && can_be_scanned(spec, copy) &&
            place_stored(copy, doc, &partition, NULL)) {
            TRY(suspect_document(comparison, SUSPECT_DOCUMENT, t, doc));
        }
    }
    return STATUS_OK;
}

static status_t list_row(const bson_t *row, void *context)
{
    comparison_t *comparison = context;
    call_t *call = comparison->call;
    if (*slot_of(comparison, comparison->copy, hash_of_id(&call->arena, row)) != 0) {
        /* A row holds the log's partition key, and so tells where its document would be. */
        const table_t *log = comparison->spec->log;
        partition_t partition;
        (void)place_stored(log, row, &partition, NULL);
        suspect_list_t *list = suspect_list_of(comparison->suspects, SUSPECT_ROW, comparison->copy);
        TRY(suspect_list_add(call, list, row, comparison->collection,
                             catalog_partition_name(call, log, partition)));
    }
    return count_visit(comparison);
}

static const pass_t LIST_PASS = {"listing differences", list_document, list_row};

/* ---- Running the passes ---- */

static bool ends_before_audit(const audit_spec_t *spec, const table_t *table, partition_t partition)
{
    return spec->time_field && table->period != PERIOD_NONE &&
           partition.period < period_of(table->period, spec->since);
}

static status_t scan_table(comparison_t *comparison, const table_t *table, const bson_t *projection,
                           doc_visitor_t visit)
{
    call_t *call = comparison->call;
    bson_t *opts = arena_doc(&call->arena);
    if (projection) {
        BSON_APPEND_DOCUMENT(opts, "projection", projection);
    }
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    VEC_EACH (i, existing.names) {
        if (ends_before_audit(comparison->spec, table, existing.partitions.items[i])) {
            continue;
        }
        comparison->collection = existing.names.items[i];
        comparison->partition = existing.partitions.items[i];
        TRY(report_progress(comparison));
        TRY(scan_each(call, comparison->collection, comparison->time_filter, opts, visit,
                      comparison));
    }
    return STATUS_OK;
}

static status_t run_pass(comparison_t *comparison, const pass_t *pass)
{
    const audit_spec_t *spec = comparison->spec;
    comparison->pass = pass;
    comparison->done = 0;
    const bson_t *projection =
        copies_projection(&comparison->call->arena, spec->log, &spec->copies);
    TRY(scan_table(comparison, spec->log, projection, pass->visit_document));
    VEC_EACH (t, spec->copies) {
        if (can_be_scanned(spec, spec->copies.items[t])) {
            comparison->copy = t;
            TRY(scan_table(comparison, spec->copies.items[t], NULL, pass->visit_row));
        }
    }
    return STATUS_OK;
}

static bool all_slots_are_zero(const uint32_t *slots)
{
    uint32_t any = 0;
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        any |= slots[i];
    }
    return any == 0;
}

static status_t run_passes(comparison_t *comparison)
{
    /* The server keeps the ids of one collection unique, so only a split log can repeat one. */
    if (table_is_partitioned(comparison->spec->log)) {
        comparison->seen_ids = bson_malloc0(BLOOM_BITS / 8);
    }
    const status_t status = run_pass(comparison, &SUM_PASS);
    bson_free(comparison->seen_ids);
    comparison->seen_ids = NULL;
    if (status || all_slots_are_zero(comparison->slots)) {
        return status;
    }
    return run_pass(comparison, &LIST_PASS);
}

status_t compare_copies(const audit_spec_t *spec, const suspect_lists_t *suspects,
                        scan_counts_t *counts)
{
    call_t *call = spec->job->call;
    collection_set_t existing;
    sizes_t sizes = {0};
    TRY(inventory_of_table(call, spec->log, &existing));
    TRY(sizes_add_all(call, &existing.names, &sizes));
    comparison_t comparison = {.spec = spec,
                               .call = call,
                               .suspects = suspects,
                               .counts = counts,
                               .row_buffer = arena_doc(&call->arena),
                               .total = sizes.documents * (int64_t)(1 + spec->copies.count)};
    if (spec->time_field) {
        comparison.time_filter = DOC(&call->arena, BCON_UTF8(spec->time_field), "{", "$gte",
                                     BCON_DATE_TIME(spec->since), "}");
        comparison.total = -1;
    }
    comparison.slots = bson_malloc0(SLOT_COUNT * sizeof *comparison.slots);
    const status_t status = run_passes(&comparison);
    bson_free(comparison.slots);
    return status;
}
