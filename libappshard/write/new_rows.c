/* Between the log and the rows, a rival may change a new document, so the log is read again
 * afterwards. For a large batch there is a cheaper proof that none did. The first rival of a
 * document whose id is fresh must have missed its row, and has then raised the record's `misses`.
 */
#include "write/new_rows.h"

#include "catalog/catalog.h"
#include "write/sender.h"

#include <xxhash.h>

enum { FEW_DOCUMENTS = 8 };

int64_t new_rows_stamp(const call_t *call)
{
    const bson_value_t epoch = doc_value(call->catalog->record, "epoch");
    return (int64_t)XXH3_64bits_withSeed(
        epoch.value.v_oid.bytes,
        epoch.value_type == BSON_TYPE_OID ? sizeof epoch.value.v_oid.bytes : 0,
        (uint64_t)doc_int(call->catalog->record, "misses"));
}

static bool insert_into(call_t *call, const table_t *table, const follows_t *follows)
{
    scratch_t *scratch = &call->scratch;
    const bool copies_all = call->catalog->layout.tables.count == 2;
    const bson_t **rows = scratch_alloc(scratch, follows->count * sizeof(const bson_t *));
    postings_t postings = {scratch_alloc(scratch, follows->count * sizeof(posting_t)),
                           follows->count, follows->count};
    bson_t *buffer = scratch_doc(scratch);
    VEC_EACH (i, *follows) {
        rows[i] = follows->items[i].before;
        if (!copies_all) {
            bson_reinit(buffer);
            row_append(buffer, &table->fields, rows[i]);
            rows[i] = scratch_copy(scratch, buffer);
        }
        postings.items[i].member = (uint32_t)i;
        if (!place_stored(table, rows[i], &postings.items[i].cell, &call->failure.error)) {
            return false;
        }
    }
    destinations_t destinations = {0};
    destinations_group(call, table, &postings, &destinations);
    return provision(call, destinations.items, destinations.count, PROVISION_PINNED) &&
           send_to_many(call, destinations.items, destinations.count, rows, NULL);
}

static bool insert_all(call_t *call, const follows_t *follows)
{
    const layout_t *layout = &call->catalog->layout;
    bool ok = true;
    for (size_t t = 1; ok && t < layout->tables.count; t++) {
        const scratch_t mark = call->scratch;
        ok = insert_into(call, &layout->tables.items[t], follows);
        scratch_rewind(&call->scratch, &mark);
    }
    call->failure.of_statement = false;
    return ok;
}

/* The server replaces an empty timestamp with the time, so the row must be read from the log. */
static bool has_empty_timestamp(const follows_t *follows)
{
    VEC_EACH (i, *follows) {
        DOC_EACH (field, follows->items[i].before) {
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
    return rows->ids_are_ours && rows->follows.count > FEW_DOCUMENTS && catalog_refresh(call) &&
           catalog_same_revision(before, call->catalog) &&
           new_rows_stamp(call) == rows->stamp_before;
}

bool new_rows_store(call_t *call, new_rows_t *rows)
{
    if (rows->follows.count == 0 || !layout_has_query_tables(&call->catalog->layout)) {
        return true;
    }
    const catalog_t *planned = call->catalog;
    const bool inserted = insert_all(call, &rows->follows);
    if (inserted && !has_empty_timestamp(&rows->follows) && had_no_rival(call, rows)) {
        return true;
    }
    if (!inserted && call_in_transaction(call)) {
        return false;
    }
    if (call->failure.error.domain == MONGOC_ERROR_SERVER_SELECTION) {
        return rows_leave_behind(call, &rows->follows);
    }
    if (call_server_code(call) == SERVER_UUID_MISMATCH) {
        binding_forget(call->target.binding);
    }
    /* Rows that were written under an earlier layout say nothing of this one. */
    const bool in_place = catalog_same_places(planned, call->catalog);
    call_clear_failure(call);
    VEC_EACH (i, rows->follows) {
        rows->follows.items[i].rows_match_before = inserted && in_place;
    }
    return rows_follow(call, &rows->follows);
}
