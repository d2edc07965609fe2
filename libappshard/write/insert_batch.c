#include "write/insert_batch.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "catalog/router.h"

enum { MAX_LOGGED_NAMES = 4 };

static status_t route_to_table(call_t *call, insert_batch_t *batch, const table_t *table,
                               routed_docs_t *routed)
{
    VEC_EACH (i, *routed) {
        routed->items[i].doc_index = (uint32_t)i;
        bson_error_t error;
        if (!place_stored(table, batch->entries.items[i]->doc, &routed->items[i].partition,
                          &error)) {
            return status_from_error(call, &error, NULL);
        }
    }
    destinations_group(call, table, routed, &batch->destinations);
    return STATUS_OK;
}

static void log_route(call_t *call, const insert_batch_t *batch)
{
    const destinations_t *all = &batch->destinations;
    const char *names = all->items[0].name;
    for (size_t i = 1; i < BSON_MIN(all->count, (size_t)MAX_LOGGED_NAMES); i++) {
        names = arena_printf(&call->arena, "%s, %s", names, all->items[i].name);
    }
    mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "insert of %zu on %s: %s%s",
               batch->entries.count, call_logical(call), names,
               all->count > MAX_LOGGED_NAMES ? ", ..." : "");
}

status_t insert_batch_provision(call_t *call, insert_batch_t *batch)
{
    return provision(call, batch->destinations.items, batch->destinations.count, PROVISION_CACHED);
}

status_t insert_batch_route(call_t *call, insert_batch_t *batch)
{
    const layout_t *layout = catalog_layout(call);
    const size_t count = batch->entries.count;
    routed_docs_t routed = {arena_alloc(&call->arena, count * sizeof(routed_doc_t)), count, count};
    TRY(route_to_table(call, batch, layout_log(layout), &routed));
    batch->log_destinations = batch->destinations.count;
    batch->log_collections = arena_alloc(&call->arena, count * sizeof(const char *));
    VEC_EACH (d, batch->destinations) {
        const destination_t *destination = &batch->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            batch->log_collections[destination->doc_indexes.items[i]] = destination->name;
        }
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(route_to_table(call, batch, &layout->tables.items[t], &routed));
    }
    if (call->target.router->logs_routes) {
        log_route(call, batch);
    }
    return insert_batch_provision(call, batch);
}

send_t insert_batch_grouped(call_t *call, const insert_batch_t *batch)
{
    /* A bulk operation has one `let` for all its statements, but an insert command takes none. */
    send_t send = {
        .kind = SEND_INSERTS,
        .destinations = {.items = batch->destinations.items, .count = batch->log_destinations},
        .command_opts = doc_except(&call->arena, batch->request->opts, NAMES("let")),
        .ordered = batch->request->ordered,
        .is_callers = true};
    VEC_EACH (i, batch->entries) {
        VEC_PUSH(&call->arena, send.statements, batch->entries.items[i]->doc);
    }
    return send;
}

send_t insert_batch_in_order(call_t *call, const insert_batch_t *batch)
{
    const send_t grouped = insert_batch_grouped(call, batch);
    return send_in_order(call, &grouped);
}

void insert_batch_take_receipts(call_t *call, insert_batch_t *batch, send_t *send)
{
    VEC_EACH (i, batch->entries) {
        const receipt_t *receipt = &send->receipts[i];
        batch->entries.items[i]->receipt =
            (receipt_t){.outcome = receipt->outcome,
                        .write_error = arena_copy(&call->call_arena, receipt->write_error)};
        if (receipt->outcome == OUTCOME_REJECTED) {
            batch->error_domain = send_error_domain(call, send);
        }
    }
}

void insert_batch_set_outcomes(const insert_batch_t *batch, outcome_t outcome)
{
    VEC_EACH (i, batch->entries) {
        batch->entries.items[i]->receipt = (receipt_t){.outcome = outcome};
    }
}

void insert_batch_reject(insert_batch_t *batch, size_t position, status_t write_error)
{
    batch->entries.items[position]->receipt =
        (receipt_t){.outcome = OUTCOME_REJECTED, .write_error = write_error->reply};
    batch->error_domain = write_error->error.domain;
}

dirty_doc_t insert_batch_dirty_doc(const insert_batch_t *batch, size_t position)
{
    return (dirty_doc_t){.id = doc_value(batch->entries.items[position]->doc, "_id"),
                         .log_collection = batch->log_collections[position]};
}

dirty_docs_t insert_batch_rows(call_t *call, const insert_batch_t *batch)
{
    arena_t *arena = &call->arena;
    const strings_t fields = layout_copied_fields(arena, catalog_layout(call));
    const size_t count = batch->entries.count;
    const dirty_docs_t rows = {arena_alloc(arena, count * sizeof(dirty_doc_t)), count, count};
    bson_t *buffer = arena_doc(arena);
    VEC_EACH (i, rows) {
        bson_reinit(buffer);
        row_append(buffer, &fields, batch->entries.items[i]->doc);
        rows.items[i] = insert_batch_dirty_doc(batch, i);
        rows.items[i].before = arena_copy(arena, buffer);
    }
    return rows;
}
