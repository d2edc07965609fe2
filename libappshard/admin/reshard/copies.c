#include "admin/reshard/copies.h"

#include "admin/verify/audit.h"
#include "layout/order.h"
#include "plan/union.h"
#include "write/sender.h"

static bool address(call_t *call, const table_t *table, const docs_t *docs,
                    destinations_t *destinations)
{
    routed_docs_t routed = {0};
    VEC_EACH (i, *docs) {
        routed_doc_t routed_doc = {.member = (uint32_t)i};
        bson_error_t error;
        if (!place_stored(table, docs->items[i], &routed_doc.partition, &error)) {
            const char *id =
                doc_text(&call->arena, doc_only(&call->arena, docs->items[i], NAMES("_id")));
            return CALL_FAIL(call, APPSHARD_ERROR_KEY,
                             "the document %.100s has no place in the new layout: %s", id,
                             error.message + strlen(ERROR_PREFIX));
        }
        VEC_PUSH(&call->arena, routed, routed_doc);
    }
    destinations_group(call, table, &routed, destinations);
    return provision(call, destinations->items, destinations->count, PROVISION_PINNED);
}

static bool send_copies(call_t *call, const destination_t *destination, const docs_t *docs,
                        bool replaces, int64_t *skipped)
{
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    sender_t sender = sender_new(call, destination, replaces ? "update" : "insert",
                                 replaces ? "updates" : "documents");
    sender.skips_duplicates = true;
    if (doc_has(call->catalog->options, "validator")) {
        sender.command_opts = DOC(arena, "bypassDocumentValidation", BCON_BOOL(true));
    }
    bson_t *buffer = arena_doc(arena);
    bool ok = true;
    for (size_t i = 0; ok && i < destination->doc_indexes.count; i++) {
        const bson_t *copy =
            copy_of(destination->table, docs->items[destination->doc_indexes.items[i]], buffer);
        ok = sender_add(
            &sender, !replaces ? copy
                               : DOC(arena, "q", BCON_DOCUMENT(doc_only(arena, copy, NAMES("_id"))),
                                     "u", BCON_DOCUMENT(copy), "upsert", BCON_BOOL(true)));
    }
    ok = ok && sender_flush(&sender);
    *skipped = sender.skipped;
    arena_rewind(arena, &mark);
    return ok;
}

/* The beats stop a run that slept while another took over. */
bool mirror_add(migration_t *migration, const docs_t *docs)
{
    bool ok = true;
    for (size_t t = 0; ok && t < migration->built.count; t++) {
        destinations_t destinations = {0};
        ok = address(migration->call, migration->built.items[t], docs, &destinations);
        for (size_t d = 0; ok && d < destinations.count; d++) {
            int64_t skipped;
            ok = migration_beat(migration->job) &&
                 send_copies(migration->call, &destinations.items[d], docs, false, &skipped);
        }
    }
    return ok;
}

/* `found` is sorted by id. */
static bool remove_wrong_copies(call_t *call, const table_t *table, const soughts_t *found,
                                const list_t *moved)
{
    docs_t places = {0};
    if (moved->count > 0 && !seek_places(call, table, moved, &places)) {
        return false;
    }
    for (size_t next = 0; next < places.count;) {
        const char *collection = doc_string(places.items[next], SOURCE_FIELD);
        list_t wrong = list_new(&call->arena);
        for (; next < places.count &&
               strcmp(doc_string(places.items[next], SOURCE_FIELD), collection) == 0;
             next++) {
            const bson_value_t id = doc_value(places.items[next], "_id");
            const sought_t *source =
                bsearch(&id, found->items, found->count, sizeof(sought_t), value_compare_untyped);
            partition_t partition;
            if (!source || !source->doc || !place_stored(table, source->doc, &partition, NULL) ||
                strcmp(destination_of(call, table, partition).name, collection) != 0) {
                list_add_value(&wrong, &id);
            }
        }
        if (wrong.count > 0 && !delete_ids(call, collection, &wrong)) {
            return false;
        }
    }
    return true;
}

/* Two documents that swap a unique value each block the other, so all are removed for a new try. */
static bool replace_copies(call_t *call, const table_t *table, const docs_t *docs, list_t *again)
{
    destinations_t destinations = {0};
    if (docs->count == 0) {
        return true;
    }
    bool ok = address(call, table, docs, &destinations);
    for (size_t d = 0; ok && d < destinations.count; d++) {
        const destination_t *destination = &destinations.items[d];
        int64_t skipped;
        ok = send_copies(call, destination, docs, true, &skipped);
        if (ok && skipped > 0) {
            list_t ids = list_new(&call->arena);
            VEC_EACH (i, destination->doc_indexes) {
                const bson_value_t id =
                    doc_value(docs->items[destination->doc_indexes.items[i]], "_id");
                list_add_value(&ids, &id);
            }
            list_add_all(again, ids.doc);
            ok = delete_ids(call, destination->name, &ids);
        }
    }
    return ok;
}

bool mirror_sync(migration_t *migration, const soughts_t *changed, const list_t *moved,
                 list_t *again)
{
    call_t *call = migration->call;
    if (changed->count == 0) {
        return true;
    }
    const arena_t mark = call->arena;
    qsort(changed->items, changed->count, sizeof(sought_t), value_compare_untyped);
    bool ok = seek(call, migration->log, changed,
                   copies_projection(&call->arena, migration->log, &migration->built),
                   table_is_split(migration->log));
    docs_t docs = {0};
    VEC_EACH (i, *changed) {
        const sought_t *item = &changed->items[i];
        if (item->doc && (i == 0 || value_compare(&item->id, &item[-1].id) != 0)) {
            VEC_PUSH(&call->arena, docs, item->doc);
        }
    }
    for (size_t t = 0; ok && t < migration->built.count; t++) {
        ok = migration_beat(migration->job) &&
             remove_wrong_copies(call, migration->built.items[t], changed, moved) &&
             replace_copies(call, migration->built.items[t], &docs, again);
    }
    arena_rewind(&call->arena, &mark);
    return ok;
}
