#include "catalog/unknown.h"

#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/ownership.h"
#include "plan/union.h"

enum { COLLECTIONS_PER_LOOK = 256 };

/* Appends the names of those that hold a document. */
static status_t look_for_documents(call_t *call, const collection_set_t *collections,
                                   strings_t *filled)
{
    arena_t *arena = &call->arena;
    const bson_t *tail = DOC(arena, "0", "{", "$limit", BCON_INT32(1), "}", "1", "{", "$project",
                             "{", "_id", BCON_INT32(1), "}", "}");
    list_t stages = list_new(arena);
    union_append(arena, &(union_spec_t){.collections = collections, .tail = tail, .tagged = true},
                 &stages);
    const bson_t *command =
        DOC(arena, "aggregate", BCON_UTF8(collections->names.items[0]), "pipeline",
            BCON_ARRAY(stages.doc), "cursor", "{", "batchSize", BCON_INT32(INT32_MAX), "}");
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        VEC_PUSH(arena, *filled, doc_string(iter_doc(arena, &element), SOURCE_FIELD));
    }
    return STATUS_OK;
}

static status_t find_filled(call_t *call, const table_t *table, const strings_t *names,
                            strings_t *filled)
{
    for (size_t next = 0; next < names->count; next += COLLECTIONS_PER_LOOK) {
        const size_t count = BSON_MIN(names->count - next, (size_t)COLLECTIONS_PER_LOOK);
        const collection_set_t some = {.table = table,
                                       .names = {names->items + next, count, count}};
        TRY(status_tolerate(look_for_documents(call, &some, filled), SERVER_QUERY_PLAN_KILLED));
    }
    return STATUS_OK;
}

status_t unknown_among(call_t *call, const collection_set_t *existing, destination_refs_t *unknown)
{
    const table_t *table = existing->table;
    strings_t unrecorded = {0};
    strings_t filled = {0};
    VEC_EACH (i, existing->names) {
        if (table->period != PERIOD_NONE &&
            !record_knows_period(catalog_record(call), table->period,
                                 existing->partitions.items[i].period)) {
            VEC_PUSH(&call->arena, unrecorded, existing->names.items[i]);
        }
    }
    TRY(find_filled(call, table, &unrecorded, &filled));
    if (filled.count == 0) {
        return STATUS_OK;
    }
    destination_refs_t suspects = {0};
    VEC_EACH (i, existing->names) {
        if (strings_contain(&filled, existing->names.items[i])) {
            destination_t *suspect = arena_alloc(&call->arena, sizeof *suspect);
            *suspect = destination_of(call, table, existing->partitions.items[i]);
            VEC_PUSH(&call->arena, suspects, suspect);
        }
    }
    TRY(destinations_read_uuids(call, &suspects));
    record_t present;
    TRY(catalog_read_record(call, &present));
    VEC_EACH (i, suspects) {
        if (suspects.items[i]->has_uuid && record_same_epoch(&present, catalog_record(call)) &&
            !record_knows_period(&present, table->period, suspects.items[i]->partition.period)) {
            VEC_PUSH(&call->arena, *unknown, suspects.items[i]);
        }
    }
    return STATUS_OK;
}

static status_t list_of_periods(call_t *call, period_unit_t unit, const periods_t *periods,
                                destination_refs_t *unknown)
{
    const layout_t *layout = catalog_layout(call);
    strings_t names = {0};
    if (record_exists(catalog_record(call)) && layout_longest_period(layout) != PERIOD_NONE) {
        TRY(inventory_collection_names(call, &names));
    }
    periods_t wanted = {0};
    for (size_t i = 0; periods && i < periods->count; i++) {
        periods_insert(&call->arena, &wanted, periods->items[i]);
    }
    VEC_EACH (t, layout->tables) {
        const collection_set_t all = inventory_select(call, &layout->tables.items[t], &names);
        collection_set_t chosen = {.table = all.table};
        VEC_EACH (i, all.names) {
            if (!periods || (all.table->period == unit &&
                             periods_contain(&wanted, all.partitions.items[i].period))) {
                VEC_PUSH(&call->arena, chosen.names, all.names.items[i]);
                VEC_PUSH(&call->arena, chosen.partitions, all.partitions.items[i]);
            }
        }
        TRY(unknown_among(call, &chosen, unknown));
    }
    return STATUS_OK;
}

status_t unknown_list(call_t *call, destination_refs_t *unknown)
{
    return list_of_periods(call, PERIOD_NONE, NULL, unknown);
}

static status_t rename_aside(call_t *call, const destination_t *collection)
{
    const char *aside = inventory_new_aside_name(
        call, table_is_log(collection->table) ? ASIDE_UNKNOWN : ASIDE_ROWS);
    bson_t *rename = rename_command(call, collection->name, aside);
    destination_expect_uuid(collection, rename);
    const status_t status = run_internal_read(call, "admin", rename, NULL);
    if (!status && table_is_log(collection->table)) {
        mongoc_log(
            MONGOC_LOG_LEVEL_WARNING, "appshard",
            "%s held documents of a period that the layout does not know, as after a restore; "
            "they are now in %s, and \"appshard status\" tells how to have them back",
            call_namespace(call, collection->name), aside);
    }
    /* Another process may have been quicker. */
    return status_tolerate(status_tolerate(status, SERVER_COLLECTION_UUID_MISMATCH),
                           SERVER_NAMESPACE_NOT_FOUND);
}

status_t unknown_set_aside(call_t *call, period_unit_t unit, const periods_t *periods)
{
    destination_refs_t unknown = {0};
    TRY(list_of_periods(call, unit, periods, &unknown));
    TRY(ownership_check_destinations(call, &unknown));
    VEC_EACH (i, unknown) {
        TRY(rename_aside(call, unknown.items[i]));
    }
    if (unknown.count > 0) {
        catalog_invalidate(call->target.state);
    }
    return STATUS_OK;
}
