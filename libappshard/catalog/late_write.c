#include "catalog/late_write.h"

#include "catalog/cache.h"
#include "catalog/metadata_write.h"
#include "server/time_limit.h"

static bson_t *rejection_filter(call_t *call, const bson_value_t *id)
{
    bson_t *key = DOC(&call->arena, "collection", BCON_UTF8(call_logical(call)));
    BSON_APPEND_VALUE(key, "rejected", id);
    return DOC(&call->arena, "_id", BCON_DOCUMENT(key));
}

status_t late_write_reject(call_t *call, const bson_value_t *id)
{
    arena_t *arena = &call->arena;
    const bson_t *statement = DOC(
        arena, "q", BCON_DOCUMENT(rejection_filter(call, id)), "u", "{", "$max", "{", "switches",
        BCON_INT64(catalog_record(call)->switches), "}", "}", "upsert", BCON_BOOL(true));
    const bson_t *command =
        DOC(arena, "update", LAYOUTS_COLLECTION, "updates", "[", BCON_DOCUMENT(statement), "]");
    return metadata_write_documents(call, command);
}

/* An upsert that landed just before the rename may have the id of a late one, and the two cannot be
 * told apart. So a rejection leaves the outcome open. */
static status_t check_not_rejected(call_t *call, const bson_value_t *id)
{
    const int64_t switches_before = catalog_record(call)->switches;
    const status_t confirmed = catalog_confirm(call);
    if (!status_is(confirmed, FAILURE_LAYOUT_CHANGED)) {
        return confirmed;
    }
    bson_t *filter = rejection_filter(call, id);
    BCON_APPEND(filter, "switches", "{", "$gt", BCON_INT64(switches_before), "}");
    const bson_t *command = DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter",
                                BCON_DOCUMENT(filter), "readConcern", "{", "level", "local", "}");
    bool is_rejected;
    TRY(run_internal_find_any(call, command, &is_rejected));
    if (is_rejected) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "it raced with a reshard's switch, and met a duplicate key or the "
                              "validator; read the document, and write again if need be");
    }
    return STATUS_OK;
}

status_t late_write_confirm(call_t *call, const bson_value_t *id)
{
    call_t check;
    call_start_nested(&check, call, &call->target, call->kind);
    check.catalog = call->catalog;
    time_limit_suspend(call);
    const status_t status = check_not_rejected(&check, id);
    time_limit_resume(call);
    call_finish(&check);
    if (!status) {
        return STATUS_OK;
    }
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "an upsert on %s may not have been applied: %s",
                          call_logical_namespace(call), status_reason(status));
}
