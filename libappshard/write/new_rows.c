/* Between the log and the rows, a rival may change a new document, so the log is read again
 * afterwards. For a large batch there is a cheaper proof that none did. The first rival of a
 * document whose id is fresh must have missed its row, and has then raised the record's `misses`.
 */
#include "write/new_rows.h"

#include "catalog/catalog.h"
#include "write/sender.h"

#include <xxhash.h>

enum { FEW_DOCUMENTS = 8 };

int64_t conflict_version(const call_t *call)
{
    const bson_value_t epoch = doc_value(call->catalog->record, "epoch");
    return (int64_t)XXH3_64bits_withSeed(
        epoch.value.v_oid.bytes,
        epoch.value_type == BSON_TYPE_OID ? sizeof epoch.value.v_oid.bytes : 0,
        (uint64_t)doc_int(call->catalog->record, "misses"));
}

static bool insert_into(call_t *call, const table_t *table, const dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    const bool copies_all = call->catalog->layout.tables.count == 2;
    const bson_t **rows = arena_alloc(arena, dirty->count * sizeof(const bson_t *));
    routed_docs_t routed = {arena_alloc(arena, dirty->count * sizeof(routed_doc_t)), dirty->count,
                            dirty->count};
    bson_t *buffer = arena_doc(arena);
    VEC_EACH (i, *dirty) {
        rows[i] = dirty->items[i].before;
        if (!copies_all) {
            bson_reinit(buffer);
            row_append(buffer, &table->fields, rows[i]);
            rows[i] = arena_copy(arena, buffer);
        }
        routed.items[i].member = (uint32_t)i;
        if (!place_stored(table, rows[i], &routed.items[i].partition, &call->failure.error)) {
            return false;
        }
    }
    destinations_t destinations = {0};
    destinations_group(call, table, &routed, &destinations);
    return provision(call, destinations.items, destinations.count, PROVISION_PINNED) &&
           send_to_many(call, destinations.items, destinations.count, rows, NULL);
}

static bool insert_all(call_t *call, const dirty_docs_t *dirty)
{
    const layout_t *layout = &call->catalog->layout;
    bool ok = true;
    for (size_t t = 1; ok && t < layout->tables.count; t++) {
        const arena_t mark = call->arena;
        ok = insert_into(call, &layout->tables.items[t], dirty);
        arena_rewind(&call->arena, &mark);
    }
    call->failure.of_statement = false;
    return ok;
}

/* The server replaces an empty timestamp with the time, so the row must be read from the log. */
static bool has_empty_timestamp(const dirty_docs_t *dirty)
{
    VEC_EACH (i, *dirty) {
        DOC_EACH (field, dirty->items[i].before) {
            const bson_value_t value =
                BSON_ITER_HOLDS_TIMESTAMP(&field) ? iter_value(&field) : (bson_value_t){0};
            if (value.value_type == BSON_TYPE_TIMESTAMP && value.value.v_timestamp.timestamp == 0 &&
                value.value.v_timestamp.increment == 0) {
                return true;
            }
        }
    }
    return false;
}

static bool had_no_rival(call_t *call, const new_rows_t *rows)
{
    if (call_in_transaction(call)) {
        return true;
    }
    const catalog_t *before = call->catalog;
    return rows->ids_are_ours && rows->dirty.count > FEW_DOCUMENTS && catalog_refresh(call) &&
           catalog_same_revision(before, call->catalog) &&
           conflict_version(call) == rows->version_before;
}

bool new_rows_store(call_t *call, new_rows_t *rows)
{
    if (rows->dirty.count == 0 || !layout_has_query_tables(&call->catalog->layout)) {
        return true;
    }
    const catalog_t *planned = call->catalog;
    const bool inserted = insert_all(call, &rows->dirty);
    if (inserted && !has_empty_timestamp(&rows->dirty) && had_no_rival(call, rows)) {
        return true;
    }
    if (!inserted && call_in_transaction(call)) {
        return false;
    }
    if (call->failure.error.domain == MONGOC_ERROR_SERVER_SELECTION) {
        return rows_leave_behind(call, &rows->dirty);
    }
    if (call_server_code(call) == SERVER_UUID_MISMATCH) {
        catalog_invalidate(call->target.state);
    }
    /* Rows that were written under an earlier layout say nothing of this one. */
    const bool in_place = catalog_same_places(planned, call->catalog);
    call_clear_failure(call);
    VEC_EACH (i, rows->dirty) {
        rows->dirty.items[i].rows_match_before = inserted && in_place;
    }
    return query_rows_sync(call, &rows->dirty);
}
