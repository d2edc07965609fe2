/* The log takes the documents first, and the query tables then take the rows of those that it
 * accepted. An ordered batch must store nothing after its first error, so where the log is split
 * it is grouped by collection only inside a transaction, or when no document can be rejected. */
#include "write/insert.h"

#include "catalog/catalog.h"
#include "catalog/restart.h"
#include "server/commands.h"
#include "write/new_rows.h"
#include "write/sender.h"
#include "write/transaction.h"

enum {
    TRANSACTION_DOCUMENTS = 20000,
    TRANSACTION_BYTES = 16 << 20,
    LARGEST_DOCUMENT_BYTES = 16 << 20,
    DEEPEST_DOCUMENT = 100,
    PROVISION_TRIES = 5,
    NAMES_LOGGED = 4
};

typedef enum { FATE_UNSENT, FATE_STORED, FATE_REJECTED, FATE_UNKNOWN } fate_t;

typedef struct {
    const bson_t *doc; /* with its id */
    size_t index;      /* in the write */
    const char *log_collection;
    fate_t fate;
    const bson_t *write_error;
} entry_t;

typedef struct {
    const write_t *write;
    entry_t *entries;

    size_t count;
    bool ids_are_ours;
    int64_t version_before;
    destinations_t destinations; /* the log's, then the query tables' */
    size_t log_destinations;
    int64_t inserted;
    bson_error_t driver_error; /* of the last rejection */
    bool any_rejected;
    bool resent; /* none can be rejected, so one that is there already is one that was stored */
} batch_t;

const bson_t *insert_with_id(arena_t *arena, const bson_t *doc, bool *generated)
{
    *generated = !bson_has_field(doc, "_id");
    if (!*generated) {
        return doc;
    }
    enum { LENGTH_BYTES = 4 };
    static const uint8_t id_head[] = {BSON_TYPE_OID, '_', 'i', 'd', 0};
    bson_oid_t id;
    bson_oid_init(&id, NULL);
    const uint32_t length = doc->len + (uint32_t)(sizeof id_head + sizeof id.bytes);
    const uint32_t stored_length = BSON_UINT32_TO_LE(length);
    uint8_t *bytes = arena_alloc(arena, length);
    memcpy(bytes, &stored_length, LENGTH_BYTES);
    memcpy(bytes + LENGTH_BYTES, id_head, sizeof id_head);
    memcpy(bytes + LENGTH_BYTES + sizeof id_head, id.bytes, sizeof id.bytes);
    memcpy(bytes + LENGTH_BYTES + sizeof id_head + sizeof id.bytes,
           bson_get_data(doc) + LENGTH_BYTES, doc->len - LENGTH_BYTES);
    return arena_view(arena, bytes, length);
}

static bool address(call_t *call, batch_t *batch)
{
    const layout_t *layout = &call->catalog->layout;
    routed_docs_t routed = {arena_alloc(&call->arena, batch->count * sizeof(routed_doc_t)),
                            batch->count, batch->count};
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        VEC_EACH (i, routed) {
            routed.items[i].member = (uint32_t)i;
            if (!place_stored(table, batch->entries[i].doc, &routed.items[i].partition,
                              &call->failure.error)) {
                return false;
            }
        }
        destinations_group(call, table, &routed, &batch->destinations);
        batch->log_destinations = t == 0 ? batch->destinations.count : batch->log_destinations;
    }
    for (size_t d = 0; d < batch->log_destinations; d++) {
        const destination_t *destination = &batch->destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            batch->entries[destination->doc_indexes.items[i]].log_collection = destination->name;
        }
    }
    return true;
}

/* Settles the fates that a reply tells of. Returns how many members it dealt with: fewer than
 * were sent if their collection was dropped, and the rest are to be sent again. */
static size_t read_fates(call_t *call, batch_t *batch, const uint32_t *doc_indexes, size_t count,
                         const bson_t *reply)
{
    size_t dealt_with = count;
    size_t reached = count;
    size_t rejected = 0;
    int64_t inserted = doc_int(reply, "insertedCount");
    DOC_EACH (element, doc_child(&call->arena, reply, "writeErrors")) {
        const bson_t *error = iter_doc(&call->arena, &element);
        const size_t index = BSON_MIN((size_t)doc_int(error, "index"), count - 1);
        if (code_is_of_lost_collection(doc_int(error, "code"))) {
            dealt_with = reached = index;
            break;
        }
        if (batch->resent && doc_int(error, "code") == SERVER_DUPLICATE_KEY) {
            inserted++;
            continue;
        }
        batch->entries[doc_indexes[index]].fate = FATE_REJECTED;
        batch->entries[doc_indexes[index]].write_error = arena_copy(&call->call_arena, error);
        batch->any_rejected = true;
        rejected++;
        reached = batch->write->ordered || call_in_transaction(call) ? index : count;
    }
    const bool accounted = (size_t)inserted + rejected >= reached;
    for (size_t i = 0; i < reached; i++) {
        entry_t *entry = &batch->entries[doc_indexes[i]];
        entry->fate = entry->fate == FATE_REJECTED ? FATE_REJECTED
                      : accounted                  ? FATE_STORED
                                                   : FATE_UNKNOWN;
    }
    batch->inserted += inserted;
    return dealt_with;
}

static bool send_once(call_t *call, batch_t *batch, const destination_t *destination,
                      const uint32_t *doc_indexes, size_t count, size_t *dealt_with)
{
    arena_t *arena = &call->arena;
    const bson_t **docs = arena_alloc(arena, count * sizeof(const bson_t *));
    for (size_t i = 0; i < count; i++) {
        docs[i] = batch->entries[doc_indexes[i]].doc;
    }
    bson_t *opts = options_with_session(call, doc_except(arena, batch->write->opts, NAMES("let")));
    BCON_APPEND(opts, "ordered", BCON_BOOL(batch->write->ordered && !batch->resent), "validate",
                BCON_BOOL(false));
    destination_pin(destination, opts);
    bson_t *reply = arena_doc(arena);
    bson_error_t error;
    const bool ok = mongoc_collection_insert_many(driver_collection(call, destination->name), docs,
                                                  count, opts, reply, &error);
    *dealt_with = read_fates(call, batch, doc_indexes, count, reply);
    call_note_concern_error(call, doc_child(arena, reply, "writeConcernErrors.0"), reply);
    if (doc_has(reply, "writeErrors.0")) {
        batch->driver_error = error;
        return *dealt_with == count || !call_in_transaction(call) ||
               wire_check_write_errors(call, reply, &error);
    }
    return ok || error.domain == MONGOC_ERROR_WRITE_CONCERN ||
           call_fail(call, &error, doc_only(arena, reply, NAMES("errorLabels")));
}

static bool send_to_log(call_t *call, batch_t *batch, destination_t *destination,
                        const uint32_t *doc_indexes, size_t count)
{
    for (int tries = 0; tries < PROVISION_TRIES; tries++) {
        const arena_t mark = call->arena;
        size_t dealt_with;
        const bool ok = send_once(call, batch, destination, doc_indexes, count, &dealt_with);
        arena_rewind(&call->arena, &mark);
        if (!ok || dealt_with == count) {
            return ok;
        }
        doc_indexes += dealt_with;
        count -= dealt_with;
        catalog_invalidate(call->target.state);
        if (!provision(call, batch->destinations.items, batch->destinations.count,
                       PROVISION_PINNED)) {
            return false;
        }
    }
    return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT, "%s keeps being dropped; stop whatever drops it",
                     destination->name);
}

static bool must_stop(const call_t *call, const batch_t *batch)
{
    return batch->any_rejected && (batch->write->ordered || call_in_transaction(call));
}

static bool send_grouped(call_t *call, batch_t *batch)
{
    for (size_t d = 0; d < batch->log_destinations && !must_stop(call, batch); d++) {
        destination_t *destination = &batch->destinations.items[d];
        if (!send_to_log(call, batch, destination, destination->doc_indexes.items,
                         destination->doc_indexes.count)) {
            return false;
        }
    }
    return true;
}

/* In the caller's order: each command takes the neighbours that share a collection. */
static bool send_in_order(call_t *call, batch_t *batch)
{
    size_t *destination_of_entry = arena_alloc(&call->arena, batch->count * sizeof(size_t));
    uint32_t *doc_indexes = arena_alloc(&call->arena, batch->count * sizeof(uint32_t));
    for (size_t d = 0; d < batch->log_destinations; d++) {
        VEC_EACH (i, batch->destinations.items[d].doc_indexes) {
            const uint32_t member = batch->destinations.items[d].doc_indexes.items[i];
            destination_of_entry[member] = d;
            doc_indexes[member] = member;
        }
    }
    for (size_t first = 0, end = 0; first < batch->count && !must_stop(call, batch); first = end) {
        while (end < batch->count && destination_of_entry[end] == destination_of_entry[first]) {
            end++;
        }
        if (!send_to_log(call, batch, &batch->destinations.items[destination_of_entry[first]],
                         doc_indexes + first, end - first)) {
            return false;
        }
    }
    return true;
}

static bool none_can_be_rejected(call_t *call, const batch_t *batch)
{
    if (!batch->ids_are_ours || !catalog_refresh(call)) {
        return false;
    }
    const table_t *log = layout_log(&call->catalog->layout);
    VEC_EACH (i, log->policy.indexes) {
        if (bson_count_keys(log->policy.indexes.items[i]) > 1) { /* it takes no two arrays */
            return false;
        }
    }
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->entries[i].doc->len > LARGEST_DOCUMENT_BYTES ||
            doc_deeper_than(batch->entries[i].doc, DEEPEST_DOCUMENT)) {
            return false;
        }
    }
    return doc_is_empty(call->catalog->indexes) && !doc_has(call->catalog->options, "validator");
}

static dirty_doc_t follow_of(call_t *call, const entry_t *entry, const strings_t *fields,
                             bson_t *buffer)
{
    dirty_doc_t dirty_doc = {doc_value(entry->doc, "_id"), entry->log_collection, NULL, false};
    if (entry->fate == FATE_STORED && fields->count > 0) {
        bson_reinit(buffer);
        row_append(buffer, fields, entry->doc);
        dirty_doc.before = arena_copy(&call->arena, buffer);
    }
    return dirty_doc;
}

/* A document that is there already is in doubt too: it may be this one, sent again after its rows
 * were left behind. */
static void sort_out(call_t *call, const batch_t *batch, new_rows_t *stored, dirty_docs_t *in_doubt)
{
    const strings_t fields = layout_copied_fields(&call->arena, &call->catalog->layout);
    bson_t *buffer = arena_doc(&call->arena);
    for (size_t i = 0; i < batch->count; i++) {
        const entry_t *entry = &batch->entries[i];
        const dirty_doc_t dirty_doc = follow_of(call, entry, &fields, buffer);
        if (entry->fate == FATE_STORED && batch->write->take_stored) {
            batch->write->take_stored(batch->write->taker, entry->index, &dirty_doc,
                                      stored->version_before);
        } else if (entry->fate == FATE_STORED) {
            VEC_PUSH(&call->arena, stored->dirty, dirty_doc);
        } else if (entry->fate == FATE_UNKNOWN ||
                   doc_int(entry->write_error, "code") == SERVER_DUPLICATE_KEY) {
            VEC_PUSH(&call->arena, *in_doubt, dirty_doc);
        }
    }
}

/* Runs after a failure of the log too, which it keeps. */
static bool store_rows(call_t *call, const batch_t *batch)
{
    const bool aborted = call_in_transaction(call) && (call_failed(call) || batch->any_rejected);
    if (aborted ||
        (batch->destinations.count == batch->log_destinations && !batch->write->take_stored)) {
        return !call_failed(call);
    }
    new_rows_t stored = {.ids_are_ours = batch->ids_are_ours,
                         .version_before = batch->version_before};
    dirty_docs_t in_doubt = {0};
    sort_out(call, batch, &stored, &in_doubt);
    const failure_t failure = call_take_failure(call);
    if (failure.error.domain == MONGOC_ERROR_SERVER_SELECTION) {
        backlog_add(call, &stored.dirty);
        backlog_add(call, &in_doubt);
    } else if (!new_rows_store(call, &stored)) {
        backlog_add(call, &in_doubt);
    } else {
        (void)query_rows_sync(call, &in_doubt);
    }
    return failure.error.domain ? call_restore_failure(call, failure) : !call_failed(call);
}

/* For where a rejection undoes everything, or none can happen. */
static bool send_at_once(call_t *call, batch_t *batch)
{
    const bson_t **docs = arena_alloc(&call->arena, batch->count * sizeof(const bson_t *));
    for (size_t i = 0; i < batch->count; i++) {
        docs[i] = batch->entries[i].doc;
    }
    const bool ok = send_to_many(call, batch->destinations.items, batch->log_destinations, docs,
                                 doc_except(&call->arena, batch->write->opts, NAMES("let")));
    for (size_t i = 0; i < batch->count; i++) {
        batch->entries[i].fate = ok ? FATE_STORED : FATE_UNKNOWN;
    }
    batch->inserted = ok ? (int64_t)batch->count : 0;
    return ok;
}

static void reset(batch_t *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        batch->entries[i].fate = FATE_UNSENT;
        batch->entries[i].write_error = NULL;
    }
    batch->inserted = 0;
    batch->any_rejected = false;
}

static bool store_all_or_none(call_t *call, void *context)
{
    batch_t *batch = context;
    return provision(call, batch->destinations.items, batch->destinations.count,
                     PROVISION_PINNED) &&
           send_at_once(call, batch) && (batch->write->take_stored || store_rows(call, batch));
}

static void log_route(call_t *call, const batch_t *batch)
{
    const destinations_t *all = &batch->destinations;
    const char *names = "";
    for (size_t i = 0; i < BSON_MIN(all->count, (size_t)NAMES_LOGGED); i++) {
        names = arena_printf(&call->arena, "%s%s%s", names, i > 0 ? ", " : "", all->items[i].name);
    }
    mongoc_log(MONGOC_LOG_LEVEL_DEBUG, "appshard", "insert of %zu on %s: %s%s", batch->count,
               call_logical(call), names, all->count > NAMES_LOGGED ? ", ..." : "");
}

static bool store(call_t *call, batch_t *batch)
{
    if (!address(call, batch) ||
        !provision(call, batch->destinations.items, batch->destinations.count, PROVISION_PINNED)) {
        return false;
    }
    if (call->target.router->logs_routes) {
        log_route(call, batch);
    }
    batch->version_before = conflict_version(call);
    if (batch->log_destinations > 1 && can_transact(call)) {
        if (transact(call, store_all_or_none, batch)) {
            return !batch->write->take_stored || store_rows(call, batch);
        }
        reset(batch);
        /* After a rejection the batch is sent again step by step, to keep what should be kept. */
        if (!call->failure.of_statement && call_server_code(call) != SERVER_DUPLICATE_KEY) {
            return false;
        }
        call_clear_failure(call);
    }
    const bool several = batch->log_destinations > 1;
    const bool at_once = several && !batch->resent &&
                         call->catalog->deployment == DEPLOYMENT_STANDALONE &&
                         none_can_be_rejected(call, batch);
    if (call_failed(call)) {
        return false;
    }
    if (at_once) {

        (void)(provision(call, batch->destinations.items, batch->log_destinations,
                         PROVISION_PINNED) &&
               send_at_once(call, batch));
        call->failure.of_statement = false;
        if (code_is_of_lost_collection(call_server_code(call))) {
            call_clear_failure(call);
            reset(batch);
            batch->resent = true;
            (void)send_grouped(call, batch);
        }
    } else if (several && (call->in_callers_transaction || batch->write->ordered)) {
        (void)send_in_order(call, batch);
    } else {
        (void)send_grouped(call, batch);
    }
    return store_rows(call, batch);
}

static void report(call_t *call, const batch_t *batch, write_result_t *outcome)
{
    const failure_t failure = call_take_failure(call);
    outcome->inserted += batch->inserted;
    counter_add(call->target.state, COUNTER_INSERTED, batch->inserted);
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->entries[i].write_error) {
            wire_fail_statement(call, batch->entries[i].write_error, &batch->driver_error);
            write_result_add_error(call, outcome, batch->entries[i].index);
        }
    }
    call_restore_failure(call, failure);
}

/* A transaction must end within a minute, and fit in the server's cache. */
static size_t piece_end(const call_t *call, const write_t *write, size_t first, size_t end)
{
    if (!table_is_split(layout_log(&call->catalog->layout)) || !can_transact(call)) {
        return end;
    }
    size_t next = first;
    for (size_t bytes = 0;
         next < end && next - first < TRANSACTION_DOCUMENTS && bytes < TRANSACTION_BYTES; next++) {
        bytes += write->ops[next].body->len;
    }
    return next;
}

/* After a switch, what was not sent yet goes to the new layout. */
static bool store_and_report(call_t *call, batch_t *batch, write_result_t *outcome)
{
    for (;;) {
        const catalog_t *planned = call->catalog;
        const bool ok = store(call, batch);
        report(call, batch, outcome);
        if (ok || !switchover_retry(call, planned)) {
            return ok;
        }
        size_t unsent = 0;
        for (size_t i = 0; i < batch->count; i++) {
            if (batch->entries[i].fate == FATE_UNSENT || batch->entries[i].fate == FATE_UNKNOWN) {
                batch->entries[unsent++] = batch->entries[i];
            }
        }
        if (unsent == 0 || must_stop(call, batch)) {
            return true;
        }
        batch->count = unsent;
        batch->destinations = (destinations_t){0};
        reset(batch);
    }
}

bool insert_run(call_t *call, const write_t *write, size_t first, size_t end,
                write_result_t *outcome)
{
    while (first < end) {
        const arena_t mark = call->arena;
        batch_t batch = {.write = write,

                         .count = piece_end(call, write, first, end) - first,
                         .ids_are_ours = true};
        batch.entries = arena_alloc(&call->arena, batch.count * sizeof(entry_t));
        for (size_t i = 0; i < batch.count; i++) {
            bool generated;
            batch.entries[i].index = first + i;
            batch.entries[i].doc =
                insert_with_id(&call->arena, write->ops[first + i].body, &generated);
            batch.ids_are_ours = batch.ids_are_ours && (generated || write->ids_are_ours);
        }
        first += batch.count;
        const bool ok = store_and_report(call, &batch, outcome);
        arena_rewind(&call->arena, &mark);
        if (!ok || must_stop(call, &batch)) {
            return ok;
        }
    }
    return true;
}
