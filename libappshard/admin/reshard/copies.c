/* Inserts, replaces and removes copies. Each command expects its collection's UUID, and follows a
 * check that this process still owns the run; see takeover.h. */
#include "admin/reshard/copies.h"

#include "admin/reshard/state.h"
#include "admin/verify/table_copy.h"
#include "base/invariant.h"
#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "layout/names.h"
#include "layout/order.h"
#include "write/sender.h"

log_changes_t log_changes_new(arena_t *arena)
{
    return (log_changes_t){.moved_ids = list_new(arena)};
}

void log_changes_add(arena_t *arena, log_changes_t *changes, const bson_value_t *id,
                     const char *log_collection, bool may_have_moved)
{
    const id_lookup_t lookup = {.id = *id, .collection = log_collection};
    VEC_PUSH(arena, changes->docs, lookup);
    if (may_have_moved) {
        list_add_value(&changes->moved_ids, id);
    }
}

/* Groups the documents by their collection in a new table, and provisions those collections. */
static status_t route_copies(call_t *call, const table_t *table, const docs_t *docs,
                             destinations_t *destinations)
{
    routed_docs_t routed = {0};
    VEC_EACH (i, *docs) {
        routed_doc_t routed_doc = {.doc_index = (uint32_t)i};
        bson_error_t error;
        if (!place_stored(table, docs->items[i], &routed_doc.partition, &error)) {
            const bson_t *id = doc_only(&call->arena, docs->items[i], NAMES("_id"));
            return status_refusal(call, APPSHARD_ERROR_KEY,
                                  "the document %.100s has no place in the new layout: %s",
                                  doc_text(&call->arena, id), error.message + strlen(ERROR_PREFIX));
        }
        VEC_PUSH(&call->arena, routed, routed_doc);
    }
    destinations_group(call, table, &routed, destinations);
    return provision(call, destinations->items, destinations->count, PROVISION_CACHED);
}

/* Sends inserts, or with SEND_UPDATES replacements. Sets `rejected` to the documents whose copies
 * a unique index has turned away. */
static status_t send_copies(migration_t *migration, const destination_t *destination,
                            const docs_t *docs, send_kind_t kind, docs_t *rejected)
{
    call_t *call = migration->call;
    const size_t count = destination->doc_indexes.count;
    *rejected = (docs_t){.items = arena_alloc(&call->arena, count * sizeof(const bson_t *)),
                         .capacity = count};
    const arena_t mark = call->arena;
    docs_t statements = {0};
    bson_t *buffer = arena_doc(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        const bson_t *doc = docs->items[destination->doc_indexes.items[i]];
        const bson_t *statement = copy_of(destination->table, doc, buffer);
        if (kind == SEND_UPDATES) {
            statement = replacement_statement(&call->arena, statement);
        } else if (statement == buffer) {
            statement = arena_copy(&call->arena, buffer);
        }
        VEC_PUSH(&call->arena, statements, statement);
    }
    send_t send = send_to_one(call, kind, destination, statements);
    send.durability = migration->durability;
    /* The log may hold documents that the validator would reject, and they must be copied too. */
    if (doc_has(catalog_record(call)->options, "validator")) {
        send.command_opts = DOC(&call->arena, "bypassDocumentValidation", BCON_BOOL(true));
    }
    TRY(state_heartbeat_if_due(migration));
    TRY(send_statements(call, &send));
    int64_t duplicates;
    TRY(send_count_duplicates(call, &send, &duplicates));
    for (size_t i = 0; duplicates > 0 && i < count; i++) {
        if (send.receipts[i].write_error) {
            rejected->items[rejected->count++] = docs->items[destination->doc_indexes.items[i]];
        }
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t copies_insert(migration_t *migration, const docs_t *docs)
{
    VEC_EACH (t, migration->built) {
        destinations_t destinations = {0};
        TRY(route_copies(migration->call, migration->built.items[t], docs, &destinations));
        VEC_EACH (d, destinations) {
            docs_t rejected;
            TRY(send_copies(migration, &destinations.items[d], docs, SEND_INSERTS, &rejected));
        }
    }
    return STATUS_OK;
}

static status_t delete_copies(migration_t *migration, const destination_t *destination,
                              const list_t *ids)
{
    call_t *call = migration->call;
    TRY(state_heartbeat_if_due(migration));
    return send_delete_many(call, destination, filter_by_ids(&call->arena, ids),
                            migration->durability, NULL);
}

static status_t delete_copies_in(migration_t *migration, const table_t *table,
                                 const char *collection, const list_t *ids)
{
    call_t *call = migration->call;
    partition_t partition;
    const bool is_of_table = name_is_partition(collection, call_logical(call), table, &partition);
    INVARIANT(is_of_table);
    destination_t destination = destination_of(call, table, partition);
    TRY(provision(call, &destination, 1, PROVISION_CACHED));
    return delete_copies(migration, &destination, ids);
}

/* Whether the log has a document for this copy, and that document's copy belongs where it is. */
static bool copy_belongs(call_t *call, const table_t *table, const id_lookup_t *copy,
                         const id_lookups_t *sorted_docs)
{
    const id_lookup_t *source = lookups_find(sorted_docs, &copy->id);
    partition_t partition;
    if (!source || !source->doc || !place_stored(table, source->doc, &partition, NULL)) {
        return false;
    }
    return strcmp(catalog_partition_name(call, table, partition), copy->collection) == 0;
}

/* The documents of `changes` must have been sorted and looked up. */
static status_t remove_surplus_copies(migration_t *migration, const table_t *table,
                                      const log_changes_t *changes)
{
    call_t *call = migration->call;
    if (changes->moved_ids.count == 0) {
        return STATUS_OK;
    }
    id_lookups_t copies = {0};
    TRY(locate_ids(call, table, &changes->moved_ids, &copies));
    for (size_t next = 0; next < copies.count;) {
        const char *collection = copies.items[next].collection;
        list_t surplus = list_new(&call->arena);
        while (next < copies.count && strcmp(copies.items[next].collection, collection) == 0) {
            if (!copy_belongs(call, table, &copies.items[next], &changes->docs)) {
                list_add_value(&surplus, &copies.items[next].id);
            }
            next++;
        }
        if (surplus.count > 0) {
            TRY(delete_copies_in(migration, table, collection, &surplus));
        }
    }
    return STATUS_OK;
}

/* When two documents swap a unique value, the old copy of each blocks the new copy of the other. So
 * the old copy of a rejected document is removed, to clear the way for a retry. */
static status_t replace_copies(migration_t *migration, const destination_t *destination,
                               const docs_t *docs, list_t *deferred_ids)
{
    docs_t rejected;
    TRY(send_copies(migration, destination, docs, SEND_UPDATES, &rejected));
    if (rejected.count == 0) {
        return STATUS_OK;
    }
    list_t ids = list_new(&migration->call->arena);
    VEC_EACH (i, rejected) {
        list_add_field(&ids, rejected.items[i], "_id");
    }
    list_add_all(deferred_ids, ids.doc);
    return delete_copies(migration, destination, &ids);
}

/* What copies_sync() has found out so far. */
typedef struct {
    docs_t docs;        /* The changed documents that exist, each id once. */
    list_t suspect_ids; /* These ids may belong to two documents of the log. */
    list_t *deferred_ids;
} sync_t;

/* The server inserts a batch several times faster than it upserts one. So the copies of new
 * documents are inserted, and replaced only in a collection where one of them was there already. */
static status_t store_copies(migration_t *migration, const table_t *table, bool are_new,
                             sync_t *sync)
{
    if (sync->docs.count == 0) {
        return STATUS_OK;
    }
    destinations_t destinations = {0};
    TRY(route_copies(migration->call, table, &sync->docs, &destinations));
    VEC_EACH (d, destinations) {
        const destination_t *destination = &destinations.items[d];
        docs_t rejected = {0};
        if (are_new) {
            TRY(send_copies(migration, destination, &sync->docs, SEND_INSERTS, &rejected));
        }
        VEC_EACH (i, rejected) {
            list_add_field(&sync->suspect_ids, rejected.items[i], "_id");
        }
        if (!are_new || rejected.count > 0) {
            TRY(replace_copies(migration, destination, &sync->docs, sync->deferred_ids));
        }
    }
    return STATUS_OK;
}

/* Sorts the lookups and fills them from the log. */
static status_t read_changed_docs(const migration_t *migration, const id_lookups_t *lookups,
                                  sync_t *sync)
{
    call_t *call = migration->call;
    const bson_t *projection = copies_projection(&call->arena, migration->log, &migration->built);
    lookups_sort(lookups);
    if (table_is_partitioned(migration->log)) {
        TRY(lookup_anywhere(call, migration->log, lookups, projection));
    } else {
        TRY(lookup_in_place(call, migration->log, lookups, projection));
    }
    const id_lookup_t *taken = NULL;
    VEC_EACH (i, *lookups) {
        const id_lookup_t *lookup = &lookups->items[i];
        if (!lookup->doc) {
            continue;
        }
        if (!taken || value_compare(&lookup->id, &taken->id) != 0) {
            VEC_PUSH(&call->arena, sync->docs, lookup->doc);
            taken = lookup;
        } else if (strcmp(lookup->collection, taken->collection) != 0) {
            list_add_value(&sync->suspect_ids, &lookup->id);
        }
    }
    return STATUS_OK;
}

/* A split log can hold an id twice, and the copy of one such document may have just replaced or
 * removed that of the other. A document that is being moved can look the same for a moment. So the
 * id is deferred, and stops the switch only if it is still repeated when the log is at rest. */
static status_t defer_repeated_ids(const migration_t *migration, const sync_t *sync)
{
    if (!table_is_partitioned(migration->log) || sync->suspect_ids.count == 0) {
        return STATUS_OK;
    }
    id_lookups_t places = {0};
    TRY(locate_ids(migration->call, migration->log, &sync->suspect_ids, &places));
    lookups_sort(&places);
    for (size_t i = 1; i < places.count; i++) {
        if (value_compare(&places.items[i].id, &places.items[i - 1].id) == 0) {
            list_add_value(sync->deferred_ids, &places.items[i].id);
        }
    }
    return STATUS_OK;
}

status_t copies_sync(migration_t *migration, const log_changes_t *changes, list_t *deferred_ids)
{
    if (changes->docs.count == 0) {
        return STATUS_OK;
    }
    arena_t *arena = &migration->call->arena;
    const arena_t mark = *arena;
    sync_t sync = {.suspect_ids = list_new(arena), .deferred_ids = deferred_ids};
    list_add_all(&sync.suspect_ids, changes->moved_ids.doc);
    TRY(read_changed_docs(migration, &changes->docs, &sync));
    VEC_EACH (t, migration->built) {
        const table_t *table = migration->built.items[t];
        TRY(state_heartbeat_if_due(migration));
        TRY(remove_surplus_copies(migration, table, changes));
        TRY(store_copies(migration, table, changes->are_inserts, &sync));
    }
    TRY(defer_repeated_ids(migration, &sync));
    arena_rewind(arena, &mark);
    return STATUS_OK;
}
