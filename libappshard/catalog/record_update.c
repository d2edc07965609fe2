#include "catalog/record_update.h"

#include "base/clock.h"
#include "catalog/open_files.h"
#include "layout/codec.h"
#include "plan/schema.h"
#include "server/time_limit.h"

#define NOT_IDLE                                                                                   \
    "is being resharded, purged, renamed or dropped by another process; wait for it, or stop it"

status_t record_insert(call_t *call, const layout_t *layout, const schema_t *schema,
                       const bson_t *fields)
{
    arena_t *arena = &call->arena;
    bson_oid_t epoch;
    bson_oid_init(&epoch, NULL);
    const int32_t format =
        doc_has(fields, "reshard") ? THIRD_FORMAT : schema_format(arena, layout, schema->indexes);
    bson_t *record = DOC(arena, "_id", BCON_UTF8(call_logical(call)), "format", BCON_INT32(format),
                         "epoch", BCON_OID(&epoch), "revision", BCON_INT64(1));
    BSON_APPEND_ARRAY(record, "tables", tables_encode(arena, layout));
    BSON_APPEND_ARRAY(record, "own_indexes", own_indexes_encode(arena, layout));
    if (layout->is_plain) {
        BSON_APPEND_BOOL(record, "plain", true);
    }
    if (layout_has_view(layout)) {
        BSON_APPEND_BOOL(record, "view", true);
    }
    doc_append_all(record, fields);
    BCON_APPEND(record, "indexes", BCON_ARRAY(schema->indexes), "options",
                BCON_DOCUMENT(schema->options), "periods", "{", "}");
    /* A repeated insert would meet its own record, and take it for another process's. The driver's
     * call retries in a way that applies it once. */
    mongoc_collection_t *layouts = driver_collection_with(
        call, call->target.database, LAYOUTS_COLLECTION, metadata_durability(call));
    const bson_t *opts = DOC(arena, "validate", BCON_BOOL(false));
    bson_t *reply = arena_doc(arena);
    bson_error_t error;
    const bool ok = mongoc_collection_insert_one(layouts, record, opts, reply, &error);
    return status_from_driver_write(call, ok, reply, &error);
}

status_t record_retry_after_change(call_t *call, retry_t *retry)
{
    if (retry_allowed(call, retry, RETRY_LOST_RACE)) {
        return STATUS_OK;
    }
    TRY(time_limit_check(call));
    return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                          "other processes kept dropping %s, or changing its indexes or options; "
                          "call again once they have finished",
                          call_logical_namespace(call));
}

status_t record_create(call_t *call, const schema_t *schema)
{
    if (call->kind != CALL_DROP) {
        TRY(preflight_check_views(call, catalog_layout(call), schema->options));
    }
    TRY(open_files_check_layout(call, catalog_layout(call)));
    return record_insert(call, catalog_layout(call), schema, NULL);
}

status_t catalog_register(call_t *call)
{
    schema_t schema = {0};
    TRY(catalog_refresh_with_schema(call, &schema));
    retry_t retry = {0};
    while (!record_exists(catalog_record(call))) {
        TRY(status_tolerate(record_create(call, &schema), SERVER_DUPLICATE_KEY));
        /* This reads the record that this process stored, or that another stored first. */
        TRY(catalog_refresh_with_schema(call, &schema));
        if (!record_exists(catalog_record(call))) {
            TRY(record_retry_after_change(call, &retry));
        }
    }
    return STATUS_OK;
}

/* The collection's other documents, such as its intents, are of no use without its record. */
static status_t remove_companions(call_t *call)
{
    const bson_t *command =
        DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{", "q",
            BCON_DOCUMENT(record_companions_filter(&call->arena, call_logical(call))), "limit",
            BCON_INT32(0), "}", "]");
    return metadata_write_documents(call, command);
}

status_t record_remove_if(call_t *call, const bson_t *condition)
{
    const bson_t *filter = filter_and(&call->arena, condition,
                                      record_epoch_filter(&call->arena, catalog_record(call)));
    record_t present;
    TRY(catalog_read_record(call, &present));
    /* The companions of a later record must stay. */
    TRY(record_same_epoch(&present, catalog_record(call)) ? remove_companions(call) : STATUS_OK);
    const bson_t *command = DOC(&call->arena, "findAndModify", LAYOUTS_COLLECTION, "query",
                                BCON_DOCUMENT(filter), "remove", BCON_BOOL(true));
    const status_t status = run_write_command(call, command, NULL);
    catalog_invalidate(call->target.state);
    return status;
}

status_t record_remove(call_t *call)
{
    return record_remove_if(call, NULL);
}

static status_t refuse_update(call_t *call, const char *refusal)
{
    catalog_invalidate(call->target.state);
    return status_refusal(call, APPSHARD_ERROR_LAYOUT, "%s %s", call_logical_namespace(call),
                          refusal);
}

status_t record_update_if(call_t *call, const bson_t *condition, const bson_t *update,
                          const char *refusal)
{
    /* A refresh earlier in the call may have found the record gone. */
    if (!record_exists(catalog_record(call))) {
        return refuse_update(call, refusal);
    }
    arena_t *arena = &call->arena;
    const arena_t mark = *arena;
    const bson_t *filter =
        filter_and(arena, condition, record_epoch_filter(arena, catalog_record(call)));
    const bson_t *command =
        DOC(arena, "findAndModify", LAYOUTS_COLLECTION, "query", BCON_DOCUMENT(filter), "update",
            BCON_DOCUMENT(update), "new", BCON_BOOL(true));
    const int64_t asked_at = clock_now();
    const bson_t *reply;
    /* An update may raise a counter, and so must not be repeated. The driver retries a
     * findAndModify in a way that applies it once. */
    TRY(run_internal_write(call, metadata_durability(call), command, &reply));
    const bson_t *updated = doc_child(arena, reply, "value");
    if (!updated) {
        return refuse_update(call, refusal);
    }
    const status_t status = catalog_install(call, updated, asked_at);
    arena_rewind(arena, &mark);
    return status;
}

status_t record_update(call_t *call, const bson_t *update)
{
    return record_update_if(call, NULL, update, DROPPED_MEANWHILE);
}

static const bson_t *idle_condition(call_t *call)
{
    const bson_t *absent = DOC(&call->arena, "$exists", BCON_BOOL(false));
    return DOC(&call->arena, "busy", BCON_DOCUMENT(absent), "reshard", BCON_DOCUMENT(absent),
               "leaving", BCON_DOCUMENT(absent), "tables",
               BCON_ARRAY(catalog_record(call)->tables));
}

status_t record_update_if_idle(call_t *call, const bson_t *update)
{
    return record_update_if(call, idle_condition(call), update, NOT_IDLE);
}

/* A new revision makes every process check each physical collection again before it writes. */
static const bson_t *with_new_revision(bson_t *update)
{
    BCON_APPEND(update, "$inc", "{", "revision", BCON_INT64(1), "}");
    return update;
}

/* Fails with FAILURE_OVERTAKEN unless the record still has the revision and the lock of `read`. */
static status_t update_at_revision(call_t *call, const record_t *read, const bson_t *update)
{
    bson_t *condition = doc_only(&call->arena, read->stored, NAMES("epoch", "revision", "busy"));
    if (!read->lock_word) {
        BSON_APPEND_NULL(condition, "busy");
    }
    const status_t status = record_update_if(call, condition, update, "kept changing; call again");
    if (status_is(status, FAILURE_REFUSED)) {
        TRY(catalog_refresh(call));
        return status_with_kind(call, status, FAILURE_OVERTAKEN);
    }
    return status;
}

status_t record_set_digests(call_t *call, const record_t *made_under, const bson_t *digests,
                            bool ends_change)
{
    bson_t *update =
        DOC(&call->arena, "$set", "{", "provisioned", "{", "revision",
            BCON_INT64(made_under->revision), "digests", BCON_ARRAY(digests), "}", "}");
    if (ends_change) {
        BCON_APPEND(update, "$unset", "{", "changing", "", "}");
    }
    return status_tolerate_kind(update_at_revision(call, made_under, update), FAILURE_OVERTAKEN);
}

/* A digest tells what its collections had, so it stays true until they are changed. A change that
 * was interrupted may have done that, and a second one then voids the digests. */
status_t record_set_schema(call_t *call, const schema_t *schema, const bson_t *fields)
{
    arena_t *arena = &call->arena;
    const record_t *record = catalog_record(call);
    bson_t *set = DOC(arena, "indexes", BCON_ARRAY(schema->indexes), "options",
                      BCON_DOCUMENT(schema->options), "changing", BCON_BOOL(!record->is_plain));
    doc_append_all(set, fields);
    if (record->digests && !record->is_changing) {
        BSON_APPEND_INT64(set, "provisioned.revision", record->revision + 1);
    }
    const int32_t format = schema_format(arena, catalog_layout(call), schema->indexes);
    bson_t *update =
        DOC(arena, "$set", BCON_DOCUMENT(set), "$max", "{", "format", BCON_INT32(format), "}");
    return update_at_revision(call, record, with_new_revision(update));
}

status_t record_set_view(call_t *call, bool has_view)
{
    arena_t *arena = &call->arena;
    bson_t *update = DOC(arena, "$unset", "{", "view", "", "}");
    if (has_view) {
        update = DOC(arena, "$set", "{", "view", BCON_BOOL(true), "}", "$max", "{", "format",
                     BCON_INT32(SECOND_FORMAT), "}");
    }
    return record_update_if_idle(call, with_new_revision(update));
}

status_t record_count_miss(call_t *call)
{
    return record_update(call, DOC(&call->arena, "$inc", "{", "misses", BCON_INT64(1), "}"));
}

status_t record_turn_on_cluster_placement(call_t *call)
{
    return record_update(call, DOC(&call->arena, "$set", "{", "spread", BCON_BOOL(true), "}"));
}

/* Each lock has another heartbeat than the one before it. */
static const bson_t *lock_update(call_t *call, const bson_t *fields)
{
    return DOC(&call->arena, "$set", BCON_DOCUMENT(fields), "$inc", "{", "beat", BCON_INT64(1),
               "}");
}

static const bson_t *drop_lock_update(call_t *call)
{
    return lock_update(call, DOC(&call->arena, "busy", BCON_UTF8(record_lock_word(LOCK_DROP))));
}

status_t record_beat_lock(call_t *call)
{
    const bson_t *lock =
        doc_only(&call->arena, catalog_record(call)->stored, NAMES("busy", "rename"));
    return record_update_if(call, lock, lock_update(call, lock), "was unlocked by another process");
}

status_t record_lock_for_drop(call_t *call)
{
    const bson_t *may_lock =
        DOC(&call->arena, "busy", "{", "$nin", "[", BCON_UTF8(record_lock_word(LOCK_RESHARD)),
            BCON_UTF8(record_lock_word(LOCK_RENAME)), "]", "}");
    const status_t status =
        record_update_if(call, may_lock, drop_lock_update(call), DROPPED_MEANWHILE);
    if (status_is_ours(status)) {
        return status_with_kind(call, status, FAILURE_LAYOUT_CHANGED);
    }
    return status;
}

static bson_t *rename_lock(call_t *call, const bson_t *names)
{
    return DOC(&call->arena, "busy", BCON_UTF8(record_lock_word(LOCK_RENAME)), "rename",
               BCON_DOCUMENT(names));
}

status_t record_lock_for_rename(call_t *call, const bson_t *names, const bson_t *options)
{
    bson_t *lock = rename_lock(call, names);
    BSON_APPEND_DOCUMENT(lock, "rename_options", options);
    return record_update_if_idle(call, lock_update(call, lock));
}

status_t record_copy_for_rename(call_t *call, const record_t *source)
{
    arena_t *arena = &call->arena;
    const bson_t *may_lock = DOC(arena, "$or", "[", BCON_DOCUMENT(idle_condition(call)),
                                 BCON_DOCUMENT(rename_lock(call, source->rename)), "]");
    const bson_t *fields = doc_except(arena, source->stored, NAMES("_id", "epoch", "revision"));
    bson_t *update = DOC(arena, "$set", BCON_DOCUMENT(fields));
    bson_t *unset = arena_doc(arena);
    DOC_EACH (field, DOC(arena, "view", "", "own_indexes", "")) {
        if (!doc_has(fields, bson_iter_key(&field))) {
            doc_append_iter(unset, &field);
        }
    }
    BSON_APPEND_DOCUMENT(update, "$unset", unset);
    return record_update_if(call, may_lock, update, NOT_IDLE);
}

status_t record_pass_lock_to_drop(call_t *call)
{
    return record_update(call, drop_lock_update(call));
}

status_t record_unlock_after_rename(call_t *call)
{
    const bson_t *lock =
        doc_only(&call->arena, catalog_record(call)->stored, NAMES("busy", "rename"));
    bson_t *unlock =
        DOC(&call->arena, "$unset", "{", "busy", "", "rename", "", "rename_options", "", "}");
    return record_update_if(call, lock, with_new_revision(unlock),
                            "was unlocked by another process");
}
