
#include "ddl/listing.h"

#include "catalog/inventory.h"
#include "catalog/record.h"
#include "catalog/router.h"
#include "config/lookup.h"
#include "ddl/physical.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"

/* Appends the database's records, each with its name and tables alone. */
static status_t read_records(call_t *call, docs_t *records)
{
    const bson_t *find = DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter", "{", "_id", "{",
                             "$gte", "", "}", "}", "projection", "{", "tables", BCON_INT32(1), "}",
                             "batchSize", BCON_INT32(INT32_MAX));
    return run_internal_cursor(call, find, records);
}

/* Returns the entry of one collection of the record's log, under the logical name. It returns NULL
 * if shard.ini does not list the name, the tables are damaged, or the log has no collection. */
static const bson_t *logical_entry(call_t *call, const record_t *record, const docs_t *entries)
{
    arena_t *arena = &call->arena;
    const target_t *target = &call->target;
    if (!record->logical) {
        return NULL;
    }
    const layout_t *configured =
        config_lookup(&target->router->config, target->database, record->logical).layout;
    layout_t stored;
    if (!configured || !tables_decode(arena, record->tables, configured, &stored)) {
        return NULL;
    }
    VEC_EACH (i, *entries) {
        const char *name = doc_string(entries->items[i], "name");
        partition_t partition;
        if (name_is_partition(name, record->logical, layout_log(&stored), &partition)) {
            bson_t *entry = DOC(arena, "name", BCON_UTF8(record->logical));
            doc_append_except(entry, entries->items[i], NAMES("name"));
            return entry;
        }
    }
    return NULL;
}

/* Returns the entries of the logical collections, and then of all that no layout owns. */
static const bson_t *visible_entries(call_t *call, const docs_t *entries, const docs_t *records)
{
    arena_t *arena = &call->arena;
    const target_t *target = &call->target;
    list_t visible = list_new(arena);
    strings_t logical_names = {0};
    VEC_EACH (i, *records) {
        const record_t record = record_decode(arena, records->items[i]);
        const bson_t *entry = logical_entry(call, &record, entries);
        if (entry) {
            list_add(&visible, entry);
            VEC_PUSH(arena, logical_names, record.logical);
        }
    }
    VEC_EACH (i, *entries) {
        const char *name = doc_string(entries->items[i], "name");
        if (!config_owns(&target->router->config, target->database, name) &&
            !strings_contain(&logical_names, name) && !strstr(name, TEMPLATE_INFIX)) {
            list_add(&visible, entries->items[i]);
        }
    }
    return visible.doc;
}

/* The caller's filter must see the logical names, and only the server can evaluate a filter. So the
 * entries go back to the server as the input of a pipeline. */
static status_t apply_filter(call_t *call, const bson_t *filter, const bson_t **entries)
{
    arena_t *arena = &call->arena;
    const bson_t *aggregate =
        DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$documents", "{", "$literal",
            BCON_ARRAY(*entries), "}", "}", "{", "$match", BCON_DOCUMENT(filter), "}", "]",
            "cursor", "{", "batchSize", BCON_INT32(INT32_MAX), "}");
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, aggregate, &reply));
    *entries = doc_child(arena, reply, "cursor.firstBatch");
    return STATUS_OK;
}

status_t listing_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    docs_t physical = {0};
    const bson_t *unfiltered = doc_only(
        arena, command, NAMES("listCollections", "nameOnly", "authorizedCollections", "comment"));
    TRY(run_internal_cursor(call, unfiltered, &physical));
    docs_t records = {0};
    /* A user who may not read the records can use no logical collection, and is shown none. */
    TRY(status_tolerate_kind(read_records(call, &records), FAILURE_UNAUTHORIZED));
    const bson_t *entries = visible_entries(call, &physical, &records);
    const bson_t *filter = doc_child(arena, command, "filter");
    if (!doc_is_empty(filter)) {
        TRY(apply_filter(call, filter, &entries));
    }
    *reply = DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, "$cmd.listCollections")), "firstBatch",
                 BCON_ARRAY(entries), "}", "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}

status_t indexes_list(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    TRY(ddl_existing(call, &existing));
    /* A collection has at most 64 indexes. So once the caller's batch size is left out, all of them
     * come in the first batch. */
    const bson_t *unbatched = doc_except(arena, command, NAMES("cursor"));
    const bson_t *listed;
    TRY(run_read_command(call, command_on(arena, unbatched, ddl_first(call, &existing)), &listed));
    const bson_t *visible = indexes_visible(arena, doc_child(arena, listed, "cursor.firstBatch"));
    *reply = DOC(arena, "cursor", "{", "id", BCON_INT64(0), "ns",
                 BCON_UTF8(call_namespace(call, call->target.name)), "firstBatch",
                 BCON_ARRAY(visible), "}", "ok", BCON_DOUBLE(1));
    return STATUS_OK;
}
