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

/* Appends one statement for each document, in their order, and the provisioned destinations. */
static status_t add_rows(call_t *call, const table_t *table, const dirty_docs_t *stored,
                         send_t *send)
{
    arena_t *arena = &call->arena;
    /* With one query table, the copied fields are that table's row already. */
    const bool is_only_query_table = catalog_layout(call)->tables.count == 2;
    const size_t count = stored->count;
    routed_docs_t routed = {arena_alloc(arena, count * sizeof(routed_doc_t)), count, count};
    bson_t *buffer = arena_doc(arena);
    VEC_EACH (i, routed) {
        const bson_t *row = stored->items[i].before;
        if (!is_only_query_table) {
            bson_reinit(buffer);
            row_append(buffer, &table->fields, row);
            row = arena_copy(arena, buffer);
        }
        routed.items[i].doc_index = (uint32_t)send->statements.count;
        VEC_PUSH(arena, send->statements, row);
        bson_error_t error;
        if (!place_stored(table, row, &routed.items[i].partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
    }
    const size_t first = send->destinations.count;
    destinations_group(call, table, &routed, &send->destinations);
    return provision(call, send->destinations.items + first, send->destinations.count - first,
                     PROVISION_CACHED);
}

static status_t send_rows(call_t *call, const table_t *table, const dirty_docs_t *stored,
                          send_t *send)
{
    *send = (send_t){.kind = SEND_INSERTS};
    TRY(add_rows(call, table, stored, send));
    return send_statements(call, send);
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

status_t new_rows_send_in_transaction(call_t *call, const dirty_docs_t *stored, send_t *send)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(add_rows(call, &layout->tables.items[t], stored, send));
    }
    TRY(send_statements(call, send));
    TRY(send_rejection_for_caller(call, send));
    if (has_empty_timestamp(stored)) {
        return query_rows_sync(call, stored, NULL);
    }
    return STATUS_OK;
}

/* Leaves `rows_match_before` set on each document whose rows have all been inserted. */
static status_t insert_rows(call_t *call, const dirty_docs_t *stored)
{
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (i, *stored) {
        stored->items[i].rows_match_before = true;
    }
    status_t status = STATUS_OK;
    for (size_t t = 1; t < layout->tables.count; t++) {
        const arena_t mark = call->arena;
        send_t send = {0};
        if (!status || send_may_go_on(call, status)) {
            status = send_rows(call, &layout->tables.items[t], stored, &send);
        }
        VEC_EACH (i, *stored) {
            if (!send.receipts || send.receipts[i].outcome != OUTCOME_APPLIED) {
                stored->items[i].rows_match_before = false;
            }
        }
        arena_rewind(&call->arena, &mark);
    }
    return status;
}

static bool all_are_inserted(const dirty_docs_t *stored)
{
    VEC_EACH (i, *stored) {
        if (!stored->items[i].rows_match_before) {
            return false;
        }
    }
    return true;
}

/* Sets `proven` if the rows that were just inserted equal the log, without reading the log. */
static status_t prove_rows_current(call_t *call, const new_rows_t *rows, bool *proven)
{
    if (!rows->ids_are_ours || rows->stored.count <= MAX_REREAD_DOCUMENTS ||
        !all_are_inserted(&rows->stored) || has_empty_timestamp(&rows->stored)) {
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
    const catalog_t *planned = call->catalog;
    status_t status = insert_rows(call, &rows->stored);
    bool proven = false;
    if (!status) {
        status = prove_rows_current(call, rows, &proven);
    }
    if (status_has_code(status, SERVER_COLLECTION_UUID_MISMATCH)) {
        catalog_invalidate(call->target.state);
    }
    /* The sync mends whatever else went wrong. It may rely on the inserted rows only if no switch
     * has replaced their tables. */
    const bool tables_are_same = catalog_same_places(planned, call->catalog);
    dirty_docs_t dirty = {0};
    for (size_t i = 0; !proven && i < rows->stored.count; i++) {
        rows->stored.items[i].rows_match_before &= tables_are_same;
        VEC_PUSH(&call->arena, dirty, rows->stored.items[i]);
    }
    VEC_EACH (i, rows->uncertain) {
        VEC_PUSH(&call->arena, dirty, rows->uncertain.items[i]);
    }
    if (status_is(status, FAILURE_UNREACHABLE)) {
        return intents_abandon(call, &rows->intents, &dirty, status);
    }
    return query_rows_sync(call, &dirty, &rows->intents);
}
