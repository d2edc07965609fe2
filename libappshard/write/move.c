#include "write/move.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "layout/order.h"
#include "read/route.h"
#include "read/stream.h"
#include "server/commands.h"
#include "write/predict.h"

enum { MOVE_TRIES = 100 };

/* Equality lets a collation by, and the hash a fraction. */
static const bson_t *exactly(arena_t *arena, const bson_t *doc)
{
    const bson_t *literal = DOC(arena, "$literal", BCON_DOCUMENT(doc));
    bson_t *filter = doc_only(arena, doc, NAMES("_id"));
    BCON_APPEND(filter, "$expr", "{", "$eq", "[", "[", "$$ROOT", "{", "$toHashedIndexKey", "$$ROOT",
                "}", "]", "[", BCON_DOCUMENT(literal), "{", "$toHashedIndexKey",
                BCON_DOCUMENT(literal), "}", "]", "]", "}");
    return filter;
}

/* `earlier` is the copy that is there from the last try, or NULL. */
static bool write_copy(call_t *call, const destination_t *destination, const bson_t *doc,
                       const bson_t *earlier)
{
    arena_t *arena = &call->arena;
    /* The document has passed the validator where it lies, or was let by. */
    bson_t *opts = options_with_session(call, DOC(arena, "validate", BCON_BOOL(false)));
    if (doc_has(call->catalog->options, "validator")) {
        BSON_APPEND_BOOL(opts, "bypassDocumentValidation", true);
    }
    mongoc_collection_t *collection = driver_collection(call, destination->name);
    bson_t *reply = arena_doc(arena);
    bson_error_t error;
    if (!earlier) {
        destination_pin(destination, opts);
    }
    return (earlier ? mongoc_collection_replace_one(collection, exactly(arena, earlier), doc, opts,
                                                    reply, &error)
                    : mongoc_collection_insert_one(collection, doc, opts, reply, &error)) ||
           (wire_check_write_errors(call, reply, &error) &&
            call_fail(call, &error, doc_only(arena, reply, NAMES("errorLabels"))));
}

/* Without a transaction the original goes only if it is still as it was copied. */
static bool move_one(call_t *call, const char *source, destination_t *destination,
                     const bson_t *by_id)
{
    arena_t *arena = &call->arena;
    const collection_set_t collections =
        collection_set_of_one(&call->arena, destination->table, source, by_id);
    const bson_t *copied = NULL;
    if (!provision(call, destination, 1, PROVISION_PINNED)) {
        return false;
    }
    for (int tries = 0; tries < MOVE_TRIES; tries++) {
        docs_t whole = {0};
        if (!stream_collect(call, &collections, NULL, false, &whole) || whole.count == 0) {
            return !call_failed(call);
        }
        if (!write_copy(call, destination, whole.items[0], copied)) {
            return false;
        }
        copied = whole.items[0];
        bson_t *reply = arena_doc(arena);
        bson_error_t error;
        if (!mongoc_collection_delete_one(driver_collection(call, source),
                                          call_in_transaction(call) ? by_id
                                                                    : exactly(arena, copied),
                                          options_with_session(call, NULL), reply, &error)) {
            return call_fail(call, &error, doc_only(arena, reply, NAMES("errorLabels")));
        }
        if (doc_int(reply, "deletedCount") > 0) {
            return true;
        }
    }
    return CALL_FAIL(call, APPSHARD_ERROR_LIMIT,
                     "%s kept changing as it was moved, and now lies in both %s and %s; delete it "
                     "from the second",
                     doc_text(arena, by_id), source, destination->name);
}

bool move_misplaced(call_t *call, dirty_docs_t *dirty)
{
    arena_t *arena = &call->arena;
    const table_t *log = layout_log(&call->catalog->layout);
    const char *source = dirty->items[0].log_collection;
    list_t ids = list_new(arena);
    VEC_EACH (i, *dirty) {
        list_add_value(&ids, &dirty->items[i].id);
    }
    const collection_set_t collections =
        collection_set_of_one(&call->arena, log, source, filter_by_ids(arena, &ids));
    docs_t docs = {0};
    if (!stream_collect(
            call, &collections,
            DOC(arena, "projection",
                BCON_DOCUMENT(partition_key_projection(&call->arena, &call->catalog->layout))),
            false, &docs)) {
        return false;
    }
    qsort(dirty->items, dirty->count, sizeof(dirty_doc_t), value_compare_untyped);
    VEC_EACH (i, docs) {
        partition_t partition;
        if (!place_stored(log, docs.items[i], &partition, &call->failure.error)) {
            return false;
        }
        destination_t destination = destination_of(call, log, partition);
        if (strcmp(destination.name, source) == 0) {
            continue;
        }
        const arena_t mark = *arena;
        if (!move_one(call, source, &destination, doc_only(arena, docs.items[i], NAMES("_id")))) {
            return false;
        }
        arena_rewind(arena, &mark);
        const bson_value_t id = doc_value(docs.items[i], "_id");
        dirty_doc_t *moved =
            bsearch(&id, dirty->items, dirty->count, sizeof(dirty_doc_t), value_compare_untyped);
        if (moved) {
            moved->log_collection = destination.name;
        }
    }
    return true;
}
