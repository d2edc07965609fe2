#include "exec/move.h"

#include "exec/catalog.h"
#include "exec/foresee.h"
#include "exec/provision.h"
#include "exec/route.h"
#include "exec/stream.h"
#include "exec/wire.h"
#include "layout/order.h"

static bool move_one(call_t *call, const char *source, destination_t *destination,
                     const bson_t *by_id)
{
    scratch_t *scratch = &call->scratch;
    const scope_t scope = scope_of_one(call, destination->table, source, by_id);
    docs_t whole = {0};
    if (!provision(call, destination, 1, PROVISION_PINNED) ||
        !stream_collect(call, &scope, NULL, false, &whole)) {
        return false;
    }
    if (whole.count == 0) {
        return true;
    }
    /* The document has passed the validator where it lies, or was let by. */
    bson_t *opts = wire_options(call, DOC(scratch, "validate", BCON_BOOL(false)));
    if (doc_has(call->catalog->options, "validator")) {
        BSON_APPEND_BOOL(opts, "bypassDocumentValidation", true);
    }
    destination_pin(destination, opts);
    bson_t *reply = scratch_doc(scratch);
    bson_error_t error;
    if (!mongoc_collection_insert_one(wire_collection(call, destination->name), whole.items[0],
                                      opts, reply, &error)) {
        return wire_check_write_errors(call, reply, &error) &&
               call_fail(call, &error, doc_only(scratch, reply, NAMES("errorLabels")));
    }
    reply = scratch_doc(scratch);
    return mongoc_collection_delete_one(wire_collection(call, source), by_id,
                                        wire_options(call, NULL), reply, &error) ||
           call_fail(call, &error, doc_only(scratch, reply, NAMES("errorLabels")));
}

bool move_misplaced(call_t *call, follows_t *follows)
{
    scratch_t *scratch = &call->scratch;
    const table_t *log = layout_log(&call->catalog->layout);
    const char *source = follows->items[0].log_collection;
    list_t ids = list_new(scratch);
    VEC_EACH (i, *follows) {
        list_add_value(&ids, &follows->items[i].id);
    }
    const scope_t scope = scope_of_one(call, log, source, filter_by_ids(scratch, &ids));
    docs_t docs = {0};
    if (!stream_collect(call, &scope,
                        DOC(scratch, "projection", BCON_DOCUMENT(placing_projection(call))), false,
                        &docs)) {
        return false;
    }
    qsort(follows->items, follows->count, sizeof(follow_t), value_compare_untyped);
    VEC_EACH (i, docs) {
        cell_t cell;
        if (!place_stored(log, docs.items[i], &cell, &call->failure.error)) {
            return false;
        }
        destination_t destination = destination_of(call, log, cell);
        if (strcmp(destination.name, source) == 0) {
            continue;
        }
        const scratch_t mark = *scratch;
        if (!move_one(call, source, &destination, doc_only(scratch, docs.items[i], NAMES("_id")))) {
            return false;
        }
        scratch_rewind(scratch, &mark);
        const bson_value_t id = doc_value(docs.items[i], "_id");
        follow_t *moved =
            bsearch(&id, follows->items, follows->count, sizeof(follow_t), value_compare_untyped);
        if (moved) {
            moved->log_collection = destination.name;
        }
    }
    return true;
}
