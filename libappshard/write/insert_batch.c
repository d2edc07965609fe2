#include "write/insert_batch.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "catalog/router.h"
#include "server/retry.h"
#include "write/sender.h"

/* Some entries of a batch that go to one collection, as their positions in the batch. */
typedef struct {
    const uint32_t *indexes;
    size_t count;
} slice_t;

static status_t route_to_table(call_t *call, insert_batch_t *batch, const table_t *table,
                               routed_docs_t *routed)
{
    VEC_EACH (i, *routed) {
        routed->items[i].doc_index = (uint32_t)i;
        bson_error_t error;
        if (!place_stored(table, batch->entries[i].doc, &routed->items[i].partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
    }
    destinations_group(call, table, routed, &batch->destinations);
    return STATUS_OK;
}

status_t insert_batch_route(call_t *call, insert_batch_t *batch)
{
    const layout_t *layout = catalog_layout(call);
    routed_docs_t routed = {arena_alloc(&call->arena, batch->count * sizeof(routed_doc_t)),
                            batch->count, batch->count};
    batch->destinations = (destinations_t){0};
    TRY(route_to_table(call, batch, layout_log(layout), &routed));
    batch->log_destinations = batch->destinations.count;
    VEC_EACH (d, batch->destinations) {
        const destination_t *destination = &batch->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            batch->entries[destination->doc_indexes.items[i]].log_collection = destination->name;
        }
    }
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(route_to_table(call, batch, &layout->tables.items[t], &routed));
    }
    return STATUS_OK;
}

void insert_batch_reset(insert_batch_t *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        batch->entries[i].status = INSERT_UNSENT;
        batch->entries[i].write_error = NULL;
    }
    batch->inserted = 0;
    batch->any_rejected = false;
}

static bool stops_at_rejection(const call_t *call, const insert_batch_t *batch)
{
    return batch->request->ordered || call_in_transaction(call);
}

bool insert_batch_must_stop(const call_t *call, const insert_batch_t *batch)
{
    return batch->any_rejected && stops_at_rejection(call, batch);
}

/* Sets the statuses that a reply tells of. Returns how many entries of the slice are done with.
 * That is fewer than all if their collection was lost, and the rest must then be sent again. */
static size_t take_statuses(call_t *call, insert_batch_t *batch, slice_t slice, const bson_t *reply)
{
    size_t done = slice.count;
    size_t attempted = slice.count;
    size_t rejected = 0;
    int64_t inserted = doc_int(reply, "insertedCount");
    DOC_EACH (element, doc_child(&call->arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(&call->arena, &element);
        const size_t position = BSON_MIN((size_t)doc_int(error, "index"), slice.count - 1);
        if (failure_kind_of_code(doc_int(error, "code")) == FAILURE_COLLECTION_LOST) {
            done = position;
            attempted = position;
            break;
        }
        if (batch->is_resent && doc_int(error, "code") == SERVER_DUPLICATE_KEY) {
            inserted++;
            continue;
        }
        insert_entry_t *entry = &batch->entries[slice.indexes[position]];
        entry->status = INSERT_REJECTED;
        entry->write_error = arena_copy(&call->call_arena, error);
        batch->any_rejected = true;
        rejected++;
        if (stops_at_rejection(call, batch)) {
            attempted = position;
        }
    }
    /* If the counts fall short, a command failed, and the reply does not say for which entries. */
    const bool all_counted = (size_t)inserted + rejected >= attempted;
    for (size_t i = 0; i < attempted; i++) {
        insert_entry_t *entry = &batch->entries[slice.indexes[i]];
        if (entry->status != INSERT_REJECTED) {
            entry->status = all_counted ? INSERT_STORED : INSERT_UNKNOWN;
        }
    }
    batch->inserted += inserted;
    return done;
}

/* Only an update or a delete takes `let`, but a bulk operation has one for all its statements. */
static const bson_t *command_options(call_t *call, const insert_batch_t *batch)
{
    return doc_except(&call->arena, batch->request->opts, NAMES("let"));
}

static status_t send_once(call_t *call, insert_batch_t *batch, const destination_t *destination,
                          slice_t slice, size_t *done)
{
    arena_t *arena = &call->arena;
    const bson_t **docs = arena_alloc(arena, slice.count * sizeof(const bson_t *));
    for (size_t i = 0; i < slice.count; i++) {
        docs[i] = batch->entries[slice.indexes[i]].doc;
    }
    bson_t *opts = options_with_session(call, command_options(call, batch));
    BCON_APPEND(opts, "ordered", BCON_BOOL(batch->request->ordered && !batch->is_resent),
                "validate", BCON_BOOL(false));
    destination_expect_uuid(destination, opts);
    bson_t *reply = arena_doc(arena);
    bson_error_t error;
    const bool ok = mongoc_collection_insert_many(driver_collection(call, destination->name), docs,
                                                  slice.count, opts, reply, &error);
    *done = take_statuses(call, batch, slice, reply);
    if (!doc_has(reply, "writeErrors.0")) {
        return status_from_driver_write(call, ok, reply, &error);
    }
    call_note_concern_error(call, doc_child(arena, reply, "writeConcernErrors.0"), reply);
    batch->driver_error = error;
    /* The error has ended the transaction, so the rest cannot be sent again within it. */
    if (*done < slice.count && call_in_transaction(call)) {
        return status_from_write_reply(call, reply, &error);
    }
    return STATUS_OK;
}

static status_t send_slice(call_t *call, insert_batch_t *batch, const destination_t *destination,
                           slice_t slice)
{
    retry_t retry = {0};
    for (;;) {
        const arena_t mark = call->arena;
        size_t done;
        TRY(send_once(call, batch, destination, slice, &done));
        arena_rewind(&call->arena, &mark);
        if (done == slice.count) {
            return STATUS_OK;
        }
        slice = (slice_t){slice.indexes + done, slice.count - done};
        /* A drop takes every collection with it, so all destinations are provisioned again. */
        catalog_invalidate(call->target.state);
        TRY(provision(call, batch->destinations.items, batch->destinations.count,
                      PROVISION_CACHED));
        if (!retry_allowed(call, &retry, RETRY_COLLECTION_LOST)) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s keeps being dropped; stop whatever drops it",
                                  destination->name);
        }
    }
}

status_t insert_batch_send_grouped(call_t *call, insert_batch_t *batch)
{
    for (size_t d = 0; d < batch->log_destinations && !insert_batch_must_stop(call, batch); d++) {
        const destination_t *destination = &batch->destinations.items[d];
        const slice_t slice = {destination->doc_indexes.items, destination->doc_indexes.count};
        TRY(send_slice(call, batch, destination, slice));
    }
    return STATUS_OK;
}

status_t insert_batch_send_in_order(call_t *call, insert_batch_t *batch)
{
    const destination_t **destination_of_entry =
        arena_alloc(&call->arena, batch->count * sizeof(const destination_t *));
    uint32_t *positions = arena_alloc(&call->arena, batch->count * sizeof(uint32_t));
    for (size_t d = 0; d < batch->log_destinations; d++) {
        const destination_t *destination = &batch->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            const uint32_t position = destination->doc_indexes.items[i];
            destination_of_entry[position] = destination;
            positions[position] = position;
        }
    }
    size_t first = 0;
    while (first < batch->count && !insert_batch_must_stop(call, batch)) {
        size_t end = first + 1;
        while (end < batch->count && destination_of_entry[end] == destination_of_entry[first]) {
            end++;
        }
        const slice_t slice = {positions + first, end - first};
        TRY(send_slice(call, batch, destination_of_entry[first], slice));
        first = end;
    }
    return STATUS_OK;
}

status_t insert_batch_send_at_once(call_t *call, insert_batch_t *batch)
{
    const bson_t **docs = arena_alloc(&call->arena, batch->count * sizeof(const bson_t *));
    for (size_t i = 0; i < batch->count; i++) {
        docs[i] = batch->entries[i].doc;
    }
    const multi_insert_t insert = {.destinations = batch->destinations.items,
                                   .destination_count = batch->log_destinations,
                                   .docs = docs,
                                   .command_opts = command_options(call, batch),
                                   .is_callers = true};
    const status_t status = send_multi_insert(call, &insert);
    for (size_t i = 0; i < batch->count; i++) {
        batch->entries[i].status = status ? INSERT_UNKNOWN : INSERT_STORED;
    }
    batch->inserted = status ? 0 : (int64_t)batch->count;
    return status;
}
