/* Another writer may change a new document after it reaches the log and before its row is written.
 * The row would then be stale, so an insert normally reads the log again afterwards.
 *
 * A large batch with generated ids has a cheaper proof that this did not happen. The first writer
 * to change such a document finds no row for it, and query_rows.c then raises the record's `misses`
 * before it finishes. So if `misses` is the same before the log is written and after the rows are,
 * nobody came between. */
#include "write/new_rows.h"

#include "catalog/cache.h"
#include "catalog/provision.h"
#include "write/backlog.h"
#include "write/query_rows.h"
#include "write/sender.h"

#include <xxhash.h>

/* For so few documents, reading them again costs no more than reading the record. */
enum { MAX_REREAD_DOCUMENTS = 8 };

int64_t conflict_version(const call_t *call)
{
    const record_t *record = catalog_record(call);
    return (int64_t)XXH3_64bits_withSeed(record->epoch.bytes, sizeof record->epoch.bytes,
                                         (uint64_t)record->misses);
}

static status_t insert_into_table(call_t *call, const table_t *table, const dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    /* With one query table, the copied fields are that table's row already. */
    const bool is_only_query_table = catalog_layout(call)->tables.count == 2;
    const bson_t **rows = arena_alloc(arena, dirty->count * sizeof(const bson_t *));
    routed_docs_t routed = {arena_alloc(arena, dirty->count * sizeof(routed_doc_t)), dirty->count,
                            dirty->count};
    bson_t *buffer = arena_doc(arena);
    VEC_EACH (i, *dirty) {
        rows[i] = dirty->items[i].before;
        if (!is_only_query_table) {
            bson_reinit(buffer);
            row_append(buffer, &table->fields, rows[i]);
            rows[i] = arena_copy(arena, buffer);
        }
        routed.items[i].doc_index = (uint32_t)i;
        bson_error_t error;
        if (!place_stored(table, rows[i], &routed.items[i].partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
    }
    destinations_t destinations = {0};
    destinations_group(call, table, &routed, &destinations);
    TRY(provision(call, destinations.items, destinations.count, PROVISION_CACHED));
    const multi_insert_t insert = {
        .destinations = destinations.items, .destination_count = destinations.count, .docs = rows};
    return send_multi_insert(call, &insert);
}

static status_t insert_into_all_tables(call_t *call, const dirty_docs_t *dirty)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; t < layout->tables.count; t++) {
        const arena_t mark = call->arena;
        TRY(insert_into_table(call, &layout->tables.items[t], dirty));
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

static bool is_empty_timestamp(const bson_iter_t *field)
{
    if (!BSON_ITER_HOLDS_TIMESTAMP(field)) {
        return false;
    }
    const bson_value_t value = iter_value(field);
    return value.value.v_timestamp.timestamp == 0 && value.value.v_timestamp.increment == 0;
}

/* The server replaces an empty timestamp with the time of each insert. The log and the row would
 * get different times, so such a row must be copied from the log. */
static bool has_empty_timestamp(const dirty_docs_t *dirty)
{
    VEC_EACH (i, *dirty) {
        DOC_EACH (field, dirty->items[i].before) {
            if (is_empty_timestamp(&field)) {
                return true;
            }
        }
    }
    return false;
}

/* Sets `proven` if the rows that were just inserted equal the log, without reading the log. */
static status_t prove_rows_current(call_t *call, const new_rows_t *rows, bool *proven)
{
    if (has_empty_timestamp(&rows->dirty)) {
        return STATUS_OK;
    }
    if (call_in_transaction(call)) {
        *proven = true;
        return STATUS_OK;
    }
    if (!rows->ids_are_ours || rows->dirty.count <= MAX_REREAD_DOCUMENTS) {
        return STATUS_OK;
    }
    const catalog_t *before = call->catalog;
    TRY(catalog_refresh(call));
    *proven = catalog_same_revision(before, call->catalog) &&
              conflict_version(call) == rows->version_before;
    return STATUS_OK;
}

status_t new_rows_store(call_t *call, new_rows_t *rows)
{
    if (rows->dirty.count == 0 || !layout_has_query_tables(catalog_layout(call))) {
        return STATUS_OK;
    }
    const catalog_t *planned = call->catalog;
    status_t status = insert_into_all_tables(call, &rows->dirty);
    const bool inserted = !status;
    bool proven = false;
    if (inserted) {
        status = prove_rows_current(call, rows, &proven);
    }
    if (proven || (status && call_in_transaction(call))) {
        return status;
    }
    if (status_is(status, FAILURE_UNREACHABLE)) {
        return backlog_add_after_failure(call, &rows->dirty, status);
    }
    if (status_has_code(status, SERVER_COLLECTION_UUID_MISMATCH)) {
        catalog_invalidate(call->target.state);
    }
    /* The sync mends whatever else went wrong. It may rely on the inserted rows only if no switch
     * has replaced their tables. */
    const bool rows_are_in_place = inserted && catalog_same_places(planned, call->catalog);
    VEC_EACH (i, rows->dirty) {
        rows->dirty.items[i].rows_match_before = rows_are_in_place;
    }
    return query_rows_sync(call, &rows->dirty);
}
