/* Each command expects its collection's UUID, and follows a check that this process still owns the
 * run; see takeover.h. */
#include "admin/reshard/copies.h"

#include "admin/reshard/state.h"
#include "layout/order.h"
#include "read/by_id.h"

log_changes_t log_changes_new(arena_t *arena)
{
    return (log_changes_t){.moved_ids = list_new(arena)};
}

void log_changes_add(arena_t *arena, log_changes_t *changes, const bson_value_t *id,
                     const char *log_collection, bool may_have_moved)
{
    const dirty_doc_t doc = {.id = *id, .log_collection = log_collection};
    VEC_PUSH(arena, changes->docs, doc);
    if (may_have_moved) {
        list_add_value(&changes->moved_ids, id);
    }
}

static status_t check_ownership(void *migration)
{
    return state_heartbeat_if_due(migration);
}

static status_t refuse_unplaceable(call_t *call, const tables_t *tables, const dirty_docs_t *docs,
                                   const bson_error_t *cause)
{
    const dirty_doc_t *doc = docs->items;
    while (!doc->image || every_table_can_place(tables, doc->image)) {
        doc++;
    }
    return status_refusal(call, APPSHARD_ERROR_KEY,
                          "the document %.100s has no place in the new layout: %s",
                          doc_text(&call->arena, doc_only(&call->arena, doc->image, NAMES("_id"))),
                          cause->message + strlen(ERROR_PREFIX));
}

/* Writes the copies in one table, and leaves in `docs` those that a unique index has turned away.
 */
static status_t write_table(migration_t *migration, const table_t *table, dirty_docs_t *docs)
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    copy_writer_t writer = {.tables = {&table, 1, 1},
                            .durability = migration->durability,
                            .check = {check_ownership, migration}};
    TRY(copies_write(call, &writer, docs));
    if (writer.unplaceable.domain != 0) {
        return refuse_unplaceable(call, &writer.tables, docs, &writer.unplaceable);
    }
    size_t kept = 0;
    VEC_EACH (i, *docs) {
        const bson_t *error = docs->items[i].write_error;
        if (error && doc_int(error, "code") != SERVER_DUPLICATE_KEY) {
            return status_from_write_error(call, error, NULL);
        }
        if (error) {
            docs->items[kept++] = docs->items[i];
        }
    }
    docs->count = kept;
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t copies_insert(migration_t *migration, const docs_t *docs)
{
    dirty_docs_t dirty = {
        .items = arena_alloc(&migration->call->arena, docs->count * sizeof(dirty_doc_t))};
    VEC_EACH (t, migration->built) {
        for (dirty.count = 0; dirty.count < docs->count; dirty.count++) {
            dirty.items[dirty.count] =
                (dirty_doc_t){.state = COPIES_INSERTED, .image = docs->items[dirty.count]};
        }
        TRY(write_table(migration, migration->built.items[t], &dirty));
    }
    return STATUS_OK;
}

/* Reads the changed documents, and leaves them sorted by id, each id once. An id that the log gives
 * from two collections is a suspect. */
static status_t read_changed_docs(const migration_t *migration, dirty_docs_t *docs,
                                  list_t *suspect_ids)
{
    TRY(copies_read(migration->call, migration->log, &migration->built, docs));
    qsort(docs->items, docs->count, sizeof(dirty_doc_t), value_compare_untyped);
    size_t kept = 1;
    for (size_t i = 1; i < docs->count; i++) {
        const dirty_doc_t *doc = &docs->items[i];
        dirty_doc_t *last = &docs->items[kept - 1];
        if (value_compare(&doc->id, &last->id) != 0) {
            docs->items[kept++] = *doc;
        } else if (!last->image) {
            *last = *doc;
        } else if (doc->image && strcmp(doc->log_collection, last->log_collection) != 0) {
            list_add_value(suspect_ids, &doc->id);
        }
    }
    docs->count = kept;
    return STATUS_OK;
}

/* Lists the documents for one table, with each collection in which one that may have moved has a
 * copy. The server inserts a batch several times faster than it upserts one. */
static status_t list_for_table(call_t *call, const table_t *table, const log_changes_t *changes,
                               const dirty_docs_t *sorted, dirty_docs_t *docs)
{
    VEC_EACH (i, *sorted) {
        VEC_PUSH(&call->arena, *docs, sorted->items[i]);
        docs->items[i].state = changes->are_inserts ? COPIES_INSERTED : COPIES_UNKNOWN;
    }
    id_lookups_t copies = {0};
    TRY(changes->moved_ids.count > 0 ? locate_ids(call, table, &changes->moved_ids, &copies)
                                     : STATUS_OK);
    VEC_EACH (i, copies) {
        dirty_doc_t *doc = bsearch(&copies.items[i].id, docs->items, sorted->count, sizeof *doc,
                                   value_compare_untyped);
        if (doc && doc->stray) {
            const dirty_doc_t again = *doc;
            VEC_PUSH(&call->arena, *docs, again);
            doc = &docs->items[docs->count - 1];
        }
        if (doc) {
            doc->stray = copies.items[i].collection;
        }
    }
    return STATUS_OK;
}

static status_t sync_table(migration_t *migration, const table_t *table, dirty_docs_t *docs,
                           bool are_inserts, list_t *suspect_ids, list_t *deferred_ids)
{
    if (are_inserts) {
        TRY(write_table(migration, table, docs));
        VEC_EACH (i, *docs) {
            list_add_value(suspect_ids, &docs->items[i].id);
            docs->items[i].state = COPIES_UNKNOWN;
        }
    }
    TRY(write_table(migration, table, docs));
    /* When two documents swap a unique value, the old copy of each blocks the new copy of the
     * other. So the old copy of a rejected document is removed, to clear the way for a retry. */
    VEC_EACH (i, *docs) {
        list_add_value(deferred_ids, &docs->items[i].id);
        docs->items[i] = (dirty_doc_t){.id = docs->items[i].id, .before = docs->items[i].image};
    }
    return write_table(migration, table, docs);
}

/* A split log can hold an id twice, and the copy of one such document may have just replaced or
 * removed that of the other. A document that is being moved can look the same for a moment. So the
 * id is deferred, and stops the switch only if it is still repeated when the log is at rest. */
static status_t defer_repeated_ids(const migration_t *migration, const list_t *suspect_ids,
                                   list_t *deferred_ids)
{
    if (!table_is_partitioned(migration->log) || suspect_ids->count == 0) {
        return STATUS_OK;
    }
    id_lookups_t places = {0};
    TRY(locate_ids(migration->call, migration->log, suspect_ids, &places));
    lookups_sort(&places);
    for (size_t i = 1; i < places.count; i++) {
        if (value_compare(&places.items[i].id, &places.items[i - 1].id) == 0) {
            list_add_value(deferred_ids, &places.items[i].id);
        }
    }
    return STATUS_OK;
}

status_t copies_sync(migration_t *migration, const log_changes_t *changes, list_t *deferred_ids)
{
    if (changes->docs.count == 0) {
        return STATUS_OK;
    }
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    list_t suspect_ids = list_new(&call->arena);
    list_add_all(&suspect_ids, changes->moved_ids.doc);
    dirty_docs_t sorted = changes->docs;
    TRY(read_changed_docs(migration, &sorted, &suspect_ids));
    VEC_EACH (t, migration->built) {
        const table_t *table = migration->built.items[t];
        dirty_docs_t docs = {0};
        TRY(state_heartbeat_if_due(migration));
        TRY(list_for_table(call, table, changes, &sorted, &docs));
        TRY(sync_table(migration, table, &docs, changes->are_inserts, &suspect_ids, deferred_ids));
    }
    TRY(defer_repeated_ids(migration, &suspect_ids, deferred_ids));
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}
