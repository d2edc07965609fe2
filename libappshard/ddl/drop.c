#include "ddl/drop.h"

#include "base/invariant.h"
#include "catalog/inventory.h"
#include "catalog/record_update.h"
#include "ddl/physical.h"
#include "plan/schema.h"
#include "read/change_stream.h"

static status_t drop_tables(call_t *call, const strings_t *names)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = layout->tables.count; t-- > 0;) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], names);
        VEC_EACH (i, existing.names) {
            TRY(drop_under_lock(call, existing.names.items[i]));
        }
    }
    return STATUS_OK;
}

static status_t drop_collections(call_t *call)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    /* A view goes first, so that it never shows a part of the log. */
    const char *logical = call_logical(call);
    if (strings_contain(&names, logical) && !table_has_logical_name(catalog_log(call))) {
        TRY(drop_under_lock(call, logical));
    }
    TRY(drop_tables(call, &names));
    TRY(drop_leftovers(call, &names, false));
    return change_stream_announce_end(call, NULL);
}

/* The drop's lock is kept in the record, so collections without a record get one first. */
static status_t lock_and_drop(call_t *call)
{
    if (!record_exists(catalog_record(call))) {
        TRY(catalog_register(call));
    }
    TRY(record_lock_for_drop(call));
    const record_t *locked = catalog_record(call);
    TRY(await_making_transactions(call, NULL, NO_TIME_LIMIT));
    const status_t status = drop_collections(call);
    if (!status) {
        return record_remove(call);
    }
    /* Another caller may have finished the drop. */
    record_t record;
    TRY(catalog_read_record(call, &record));
    return record_same_epoch(&record, locked) ? status : STATUS_OK;
}

/* Whether it is an error to drop an absent collection depends on the server's version, so the
 * server answers. But if the layout's record existed, so did the logical collection, and the drop
 * succeeds. */
static status_t drop_without_log(call_t *call, const bson_t *command, bool existed,
                                 const bson_t **reply)
{
    *reply = DOC(&call->arena, "ok", BCON_DOUBLE(1));
    return existed ? STATUS_OK : run_write_command(call, command, reply);
}

status_t ddl_drop(call_t *call, const bson_t *command, const bson_t **reply)
{
    INVARIANT(call->kind == CALL_DROP);
    TRY(ddl_begin(call, command));
    TRY(ddl_settle_time_limit(call));
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    const bson_t *indexes = NULL;
    if (existing.names.count > 0) {
        const status_t listed = server_list_indexes(call, existing.names.items[0], &indexes);
        TRY(status_tolerate(listed, SERVER_NAMESPACE_NOT_FOUND));
    }
    const bool existed = record_exists(catalog_record(call)) || existing.names.count > 0;
    if (existed) {
        TRY(lock_and_drop(call));
    }
    if (!indexes) {
        return drop_without_log(call, command, existed, reply);
    }
    *reply = DOC(&call->arena, "nIndexesWas",
                 BCON_INT32((int32_t)bson_count_keys(indexes_visible(&call->arena, indexes))), "ns",
                 BCON_UTF8(call_logical_namespace(call)), "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}

status_t drop_finish(call_t *call, const record_t *silent)
{
    TRY(catalog_refresh(call));
    const record_t *record = catalog_record(call);
    const bool is_same = record_same_epoch(record, silent) && record->lock == LOCK_DROP;
    return is_same ? lock_and_drop(call) : STATUS_OK;
}
