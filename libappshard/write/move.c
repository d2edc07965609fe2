#include "write/move.h"

#include "base/invariant.h"
#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "layout/order.h"
#include "read/collect.h"
#include "server/retry.h"
#include "write/sender.h"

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

/* `earlier` is the copy that the last try has left in the destination, or NULL. */
static status_t write_copy(call_t *call, const destination_t *destination, const bson_t *doc,
                           const bson_t *earlier)
{
    arena_t *arena = &call->arena;
    const bson_t *statement = doc;
    if (earlier) {
        statement = DOC(arena, "q", BCON_DOCUMENT(filter_unchanged(arena, earlier)), "u",
                        BCON_DOCUMENT(doc));
    }
    send_t send = send_to_one(call, earlier ? SEND_UPDATES : SEND_INSERTS, destination,
                              (docs_t){&statement, 1, 1});
    /* Only the driver's own insert can carry a document of the largest size. */
    send.is_callers = !earlier;
    /* The write that changed the document has passed the validator, or was allowed to bypass it. */
    if (doc_has(catalog_record(call)->options, "validator")) {
        send.command_opts = DOC(arena, "bypassDocumentValidation", BCON_BOOL(true));
    }
    TRY(send_statements(call, &send));
    /* A unique index that rejects the copy would have rejected the caller's update. */
    return send_rejection_for_caller(call, &send);
}

static status_t delete_original(call_t *call, const char *source, const bson_t *filter,
                                int64_t *deleted)
{
    const destination_t original = {.name = source};
    return send_delete_many(call, &original, filter, DURABILITY_CALLERS, deleted);
}

/* In a transaction the original goes first, so that a change stream never shows a delete after the
 * insert of the same id. Without one the copy goes first, and the original is deleted only if it is
 * still as it was copied. */
static status_t move_one(call_t *call, const char *source, destination_t *destination,
                         const bson_t *by_id)
{
    TRY(provision(call, destination, 1, PROVISION_CACHED));
    const collection_set_t original =
        collection_set_of_one(&call->arena, destination->table, source, by_id);
    const bson_t *copied = NULL;
    retry_t retry = {0};
    do {
        docs_t whole = {0};
        TRY(collect_docs(call, &original, NULL, REQUEST_PLAIN, &whole));
        if (whole.count == 0 && copied) {
            /* Another writer has deleted the original, so the copy must go too. */
            return send_delete_many(call, destination, filter_unchanged(&call->arena, copied),
                                    DURABILITY_CALLERS, NULL);
        }
        if (whole.count == 0) {
            return STATUS_OK;
        }
        if (call_in_transaction(call)) {
            TRY(delete_original(call, source, by_id, NULL));
            return write_copy(call, destination, whole.items[0], NULL);
        }
        TRY(write_copy(call, destination, whole.items[0], copied));
        copied = whole.items[0];
        int64_t deleted = 0;
        TRY(delete_original(call, source, filter_unchanged(&call->arena, copied), &deleted));
        if (deleted > 0) {
            return STATUS_OK;
        }
    } while (retry_allowed(call, &retry, RETRY_LOST_RACE));
    return status_refusal(call, APPSHARD_ERROR_LIMIT,
                          "%s kept changing as it was moved, and now lies in both %s and %s; "
                          "delete it from the second",
                          doc_text(&call->arena, by_id), source, destination->name);
}

static status_t read_partition_keys(call_t *call, const char *source, const dirty_docs_t *dirty,
                                    docs_t *docs)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    VEC_EACH (i, *dirty) {
        list_add_value(&ids, &dirty->items[i].id);
    }
    const collection_set_t collections =
        collection_set_of_one(arena, catalog_log(call), source, filter_by_ids(arena, &ids));
    const bson_t *projection = partition_key_projection(arena, catalog_layout(call));
    return collect_docs(call, &collections, DOC(arena, "projection", BCON_DOCUMENT(projection)),
                        REQUEST_PLAIN, docs);
}

status_t move_misplaced(call_t *call, dirty_docs_t *dirty)
{
    INVARIANT(dirty->count > 0);
    arena_t *arena = &call->arena;
    const table_t *log = catalog_log(call);
    const char *source = dirty->items[0].log_collection;
    docs_t docs = {0};
    TRY(read_partition_keys(call, source, dirty, &docs));
    qsort(dirty->items, dirty->count, sizeof(dirty_doc_t), value_compare_untyped);
    VEC_EACH (i, docs) {
        partition_t partition;
        bson_error_t error;
        if (!place_stored(log, docs.items[i], &partition, &error)) {
            return status_from_error(call, &error, NULL);
        }
        destination_t destination = destination_of(call, log, partition);
        if (strcmp(destination.name, source) == 0) {
            continue;
        }
        const arena_t mark = *arena;
        TRY(move_one(call, source, &destination, doc_only(arena, docs.items[i], NAMES("_id"))));
        arena_rewind(arena, &mark);
        const bson_value_t id = doc_value(docs.items[i], "_id");
        dirty_doc_t *moved =
            bsearch(&id, dirty->items, dirty->count, sizeof(dirty_doc_t), value_compare_untyped);
        if (moved) {
            moved->log_collection = destination.name;
        }
    }
    return STATUS_OK;
}
