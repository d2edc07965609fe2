#include "write/move.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "read/by_id.h"
#include "server/retry.h"

/* A unique index that rejects a copy would have rejected the caller's update. */
static status_t store_copies(call_t *call, send_t *send)
{
    send->command_opts = send_bypass_options(call);
    send->is_of_stored = true;
    TRY(provision(call, send->destinations.items, send->destinations.count, PROVISION_CACHED));
    return send_all(call, send);
}

/* The originals go first, so that a change stream never shows a delete after the insert of the same
 * id. The destinations' positions are those of `originals`. */
static status_t move_in_transaction(call_t *call, const id_lookups_t *originals,
                                    const destinations_t *destinations)
{
    arena_t *arena = &call->arena;
    TRY(lookup_in_place(call, &(lookup_query_t){.table = catalog_log(call)}, originals));
    send_t deletes = {.kind = SEND_DELETES};
    send_t inserts = {.kind = SEND_INSERTS, .destinations = *destinations};
    VEC_EACH (i, *originals) {
        const id_lookup_t *original = &originals->items[i];
        const bson_t *by_id = doc_only(arena, original->doc, NAMES("_id"));
        send_add(call, &deletes, &(destination_t){.name = original->collection},
                 DOC(arena, "q", BCON_DOCUMENT(by_id), "limit", BCON_INT32(1)), false);
        VEC_PUSH(arena, inserts.statements, original->doc);
    }
    TRY(send_all(call, &deletes));
    return store_copies(call, &inserts);
}

/* Matches the document only if it is unchanged. `$eq` alone is not enough, since a collation can
 * equate different strings. The hash alone is not enough, since it drops the fraction of a number.
 * So the filter uses both. */
static const bson_t *filter_unchanged(arena_t *arena, const bson_t *doc)
{
    const bson_t *literal = DOC(arena, "$literal", BCON_DOCUMENT(doc));
    bson_t *filter = doc_only(arena, doc, NAMES("_id"));
    BCON_APPEND(filter, "$expr", "{", "$eq", "[", "[", "$$ROOT", "{", "$toHashedIndexKey", "$$ROOT",
                "}", "]", "[", BCON_DOCUMENT(literal), "{", "$toHashedIndexKey",
                BCON_DOCUMENT(literal), "}", "]", "]", "}");
    return filter;
}

/* Without a transaction the copy goes first, and the original is deleted only if it is still as it
 * was copied. */
static status_t move_one(call_t *call, id_lookup_t original, const destination_t *destination)
{
    arena_t *arena = &call->arena;
    const bson_t *copied = NULL;
    retry_t retry = {0};
    do {
        original.doc = NULL;
        TRY(lookup_in_place(call, &(lookup_query_t){.table = destination->table},
                            &(id_lookups_t){&original, 1, 1}));
        if (!original.doc) {
            /* Another writer has deleted the original, so the copy must go too. */
            return copied
                       ? send_delete_many(call, destination, filter_unchanged(arena, copied), NULL)
                       : STATUS_OK;
        }
        const bson_t *statement = original.doc;
        if (copied) {
            statement = DOC(arena, "q", BCON_DOCUMENT(filter_unchanged(arena, copied)), "u",
                            BCON_DOCUMENT(original.doc));
        }
        send_t send = send_to_one(call, copied ? SEND_UPDATES : SEND_INSERTS, destination,
                                  (docs_t){&statement, 1, 1});
        TRY(store_copies(call, &send));
        copied = original.doc;
        int64_t deleted;
        TRY(send_delete_many(call, &(destination_t){.name = original.collection},
                             filter_unchanged(arena, copied), &deleted));
        if (deleted > 0) {
            return STATUS_OK;
        }
    } while (retry_allowed(call, &retry, RETRY_LOST_RACE));
    return status_refusal(call, APPSHARD_ERROR_LIMIT,
                          "%s kept changing as it was moved, and now lies in both %s and %s; "
                          "delete it from the second",
                          doc_text(arena, doc_only(arena, copied, NAMES("_id"))),
                          original.collection, destination->name);
}

static status_t move_all(call_t *call, const id_lookups_t *originals, routed_docs_t *routed)
{
    destinations_t destinations = {0};
    destinations_group(call, catalog_log(call), routed, &destinations);
    if (call_in_transaction(call)) {
        return move_in_transaction(call, originals, &destinations);
    }
    VEC_EACH (d, destinations) {
        const destination_t *destination = &destinations.items[d];
        VEC_EACH (i, destination->doc_indexes) {
            TRY(move_one(call, originals->items[destination->doc_indexes.items[i]], destination));
        }
    }
    return STATUS_OK;
}

status_t move_misplaced(call_t *call, const dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    const table_t *log = catalog_log(call);
    id_lookups_t found = {0};
    VEC_EACH (i, *dirty) {
        const id_lookup_t lookup = {dirty->items[i].id, dirty->items[i].log_collection, NULL};
        VEC_PUSH(arena, found, lookup);
    }
    const tables_t copies = layout_tables_from(arena, catalog_layout(call), 1);
    const lookup_query_t query = {.table = log,
                                  .projection = copies_projection(arena, log, &copies)};
    TRY(lookup_in_place(call, &query, &found));
    id_lookups_t originals = {0};
    routed_docs_t routed = {0};
    VEC_EACH (i, found) {
        dirty_doc_t *doc = &dirty->items[i];
        if (!found.items[i].doc) {
            continue;
        }
        /* The rows can be written from this read. */
        doc->image = found.items[i].doc;
        doc->is_read = true;
        routed_doc_t place = {.doc_index = (uint32_t)originals.count};
        bson_error_t error;
        if (!place_stored(log, doc->image, &place.partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
        const char *right = catalog_partition_name(call, log, place.partition);
        if (strcmp(right, doc->log_collection) != 0) {
            VEC_PUSH(arena, originals, ((id_lookup_t){doc->id, doc->log_collection, NULL}));
            VEC_PUSH(arena, routed, place);
            doc->log_collection = right;
        }
    }
    return originals.count > 0 ? move_all(call, &originals, &routed) : STATUS_OK;
}
