#include "catalog/view.h"

#include "base/clock.h"
#include "catalog/cache.h"
#include "catalog/destination.h"
#include "catalog/gate.h"
#include "catalog/inventory.h"
#include "catalog/metadata_write.h"
#include "catalog/unknown.h"
#include "layout/names.h"
#include "plan/union.h"
#include "server/driver_quirks.h"
#include "server/retry.h"

/* ---- What the view should be ---- */

bool view_is_wanted(const call_t *call)
{
    return call->target.state->configured->wants_view && table_is_partitioned(catalog_log(call));
}

static const bson_t *failing_view(arena_t *arena, const char *message)
{
    return DOC(arena, "viewOn", LAYOUTS_COLLECTION, "pipeline", "[",
               BCON_DOCUMENT(quirk_failing_stage(arena, NULL, message)), "]");
}

/* A view's collation cannot change, so a fence has the one that the view of the log would need. */
static const bson_t *create_command(call_t *call, const char *name, const bson_t *definition)
{
    bson_t *command = DOC(&call->arena, "create", BCON_UTF8(name));
    doc_append_all(command, definition);
    doc_append_only(command, catalog_record(call)->schema.options, NAMES("collation"));
    return command;
}

const bson_t *fence_command(call_t *call, const char *name)
{
    const char *message = ERROR_PREFIX "this collection has moved; use it through libappshard";
    return create_command(call, name, failing_view(&call->arena, message));
}

/* A period that was made ahead is in the view already, so its first writer need not change that. */
static status_t add_known_periods(call_t *call, const table_t *log, periods_t *periods)
{
    if (log->period != PERIOD_NONE) {
        collection_set_t existing;
        TRY(inventory_of_table(call, log, &existing));
        destination_refs_t unknown = {0};
        TRY(unknown_among(call, &existing, &unknown));
        periods_t barred = {0};
        VEC_EACH (i, unknown) {
            periods_insert(&call->arena, &barred, unknown.items[i]->partition.period);
        }
        VEC_EACH (i, existing.partitions) {
            if (!periods_contain(&barred, existing.partitions.items[i].period)) {
                periods_insert(&call->arena, periods, existing.partitions.items[i].period);
            }
        }
        const periods_t *recorded = catalog_periods(call, log);
        VEC_EACH (i, *recorded) {
            periods_insert(&call->arena, periods, recorded->items[i]);
        }
    }
    if (periods->count == 0) {
        VEC_PUSH(&call->arena, *periods, first_partition(log).period);
    }
    return STATUS_OK;
}

/* The server would merge the failing stage with the filter before it and with a reader's, and test
 * them in any order. It moves none of them past a `$limit`. */
static const bson_t *check_of_periods(call_t *call, const table_t *log, const periods_t *periods)
{
    arena_t *arena = &call->arena;
    const bson_t *is_behind =
        record_other_period_filter(arena, call_logical(call), log->period, periods);
    const bson_t *failure =
        quirk_failing_stage(arena, DOC(arena, "$toBool", "$_id"),
                            ERROR_PREFIX "this view lacks a period; run appshard init");
    const bson_t *limit = DOC(arena, "$limit", BCON_INT32(1));
    return DOC(arena, "$unionWith", "{", "coll", LAYOUTS_COLLECTION, "pipeline", "[", "{", "$match",
               BCON_DOCUMENT(is_behind), "}", BCON_DOCUMENT(limit), BCON_DOCUMENT(failure),
               BCON_DOCUMENT(limit), "]", "}");
}

/* Returns {viewOn, pipeline}. */
static const bson_t *definition_of(call_t *call, const table_t *log, const periods_t *periods)
{
    arena_t *arena = &call->arena;
    const uint32_t most = layout_max_union(call->target.state->configured);
    if (periods->count * table_collections_per_period(log) > most) {
        return failing_view(arena, ERROR_PREFIX "this view would name more collections than "
                                                "max_union; raise that, or purge");
    }
    collection_set_t collections = {.table = log};
    VEC_EACH (p, *periods) {
        const partitions_t partitions = partitions_of_period(arena, log, periods->items[p]);
        VEC_EACH (i, partitions) {
            VEC_PUSH(arena, collections.names,
                     catalog_partition_name(call, log, partitions.items[i]));
        }
    }
    list_t stages = list_new(arena);
    union_append(arena, &(union_spec_t){.collections = &collections}, &stages);
    if (log->period != PERIOD_NONE) {
        list_add(&stages, check_of_periods(call, log, periods));
    }
    return DOC(arena, "viewOn", BCON_UTF8(collections.names.items[0]), "pipeline",
               BCON_ARRAY(stages.doc));
}

/* ---- Changing it ---- */

static bool is_view(const bson_t *entry)
{
    return doc_has(entry, "options.viewOn");
}

static bool has_definition(arena_t *arena, const bson_t *entry, const bson_t *definition)
{
    const bson_t *options = doc_child(arena, entry, "options");
    return bson_equal(doc_only(arena, options, NAMES("viewOn", "pipeline")), definition);
}

/* An empty collection may have the name from before the layout. Another client could write to it at
 * any moment, so it is dropped only once a rename has put it out of reach. What has arrived by then
 * stays aside, for a repair to put in place. */
static status_t free_name_if_empty(call_t *call, const bson_t *entry, bool *is_free)
{
    const char *logical = call_logical(call);
    bool has_documents;
    TRY(collection_has_documents(call, logical, &has_documents));
    TRY(catalog_refresh(call));
    *is_free = !has_documents && layout_has_view(catalog_layout(call));
    if (!*is_free) {
        return STATUS_OK;
    }
    destination_t listed = {.name = logical};
    destination_take_uuid(&listed, entry);
    bool was_empty;
    return drop_if_empty_under(call, &listed, inventory_new_aside_name(call, ASIDE_DOCUMENTS),
                               &was_empty);
}

/* Another process may put the view in the collection's place at any step. That step then fails in
 * one of many ways, so only another look at the name can tell. */
static status_t make_way_for_view(call_t *call, const bson_t *entry, bool *is_gone)
{
    const status_t status = free_name_if_empty(call, entry, is_gone);
    if (!status_is_rejection(status)) {
        return status;
    }
    TRY(server_collection_entry(call, call_logical(call), &entry));
    *is_gone = is_view(entry);
    return *is_gone ? STATUS_OK : status;
}

/* A user with only readWrite may not change a view, but may drop and create it. The gate keeps the
 * drop from meeting a collection that a switch has put under the name. */
static status_t replace(call_t *call, const bson_t *definition)
{
    gate_pass_t pass;
    TRY(gate_enter(call, &pass));
    const status_t dropped = drop_physical(call, call_logical(call));
    const bson_t *create = create_command(call, call_logical(call), definition);
    const status_t status = dropped ? dropped : metadata_write(call, create, NULL);
    TRY(gate_leave(call, &pass, status, clock_now()));
    return status;
}

static status_t define(call_t *call, const bson_t *definition, bool *has_changed)
{
    arena_t *arena = &call->arena;
    const char *logical = call_logical(call);
    const bson_t *entry;
    TRY(server_collection_entry(call, logical, &entry));
    const bool collates_alike = doc_has_collation(doc_child(arena, entry, "options")) ==
                                doc_has_collation(catalog_record(call)->schema.options);
    *has_changed = !collates_alike || !has_definition(arena, entry, definition);
    if (!*has_changed) {
        return STATUS_OK;
    }
    if (is_view(entry) && collates_alike) {
        bson_t *modify = DOC(arena, "collMod", BCON_UTF8(logical));
        doc_append_all(modify, definition);
        const status_t status = metadata_write(call, modify, NULL);
        return status_is(status, FAILURE_UNAUTHORIZED) ? replace(call, definition) : status;
    }
    if (is_view(entry)) {
        return replace(call, definition);
    }
    if (entry) {
        TRY(make_way_for_view(call, entry, has_changed));
    }
    if (!*has_changed) {
        return STATUS_OK;
    }
    return metadata_write(call, create_command(call, logical, definition), NULL);
}

/* `periods` are those that the view must have beside the known ones. A step that another process
 * has made fail counts as a change, so that the caller looks again. */
static status_t show_periods(call_t *call, const table_t *log, periods_t periods, bool *has_changed)
{
    const arena_t mark = call->arena;
    TRY(add_known_periods(call, log, &periods));
    const status_t status = define(call, definition_of(call, log, &periods), has_changed);
    arena_rewind(&call->arena, &mark);
    if (status_has_code(status, SERVER_NAMESPACE_EXISTS) ||
        status_has_code(status, SERVER_NAMESPACE_NOT_FOUND) ||
        status_is(status, FAILURE_COLLECTION_LOST)) {
        *has_changed = true;
        return STATUS_OK;
    }
    if (!status_is(status, FAILURE_UNAUTHORIZED)) {
        return status;
    }
    *has_changed = false;
    if (!atomic_exchange(&call->target.state->has_warned_of_view, true)) {
        mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard",
                   "this user may not change the view %s, whose readers may now get an error; "
                   "run \"appshard init\" as a user with the role readWrite",
                   call_logical_namespace(call));
    }
    return STATUS_OK;
}

status_t view_show(call_t *call, const table_t *log)
{
    bool has_changed;
    return show_periods(call, log, (periods_t){0}, &has_changed);
}

/* Whoever holds the lock decides what the view shows. */
static bool is_ours_to_keep(const call_t *call)
{
    const record_t *record = catalog_record(call);
    return record->has_view && record->lock == LOCK_NONE;
}

/* A drop or a rename may have passed the view before it was made. It would then stay without a
 * record, and the name could not be used again. */
static status_t show_unless_dropped(call_t *call, periods_t periods, bool *has_changed)
{
    TRY(show_periods(call, catalog_log(call), periods, has_changed));
    if (!*has_changed) {
        return STATUS_OK;
    }
    record_t record;
    TRY(catalog_read_record(call, &record));
    if (record_exists(&record) && record.lock != LOCK_DROP && record.lock != LOCK_RENAME) {
        return STATUS_OK;
    }
    const bson_t *entry;
    TRY(server_collection_entry(call, call_logical(call), &entry));
    if (!is_view(entry)) {
        return STATUS_OK;
    }
    return drop_physical(call, call_logical(call));
}

status_t view_prepare_periods(call_t *call, period_unit_t unit, const periods_t *added)
{
    if (!is_ours_to_keep(call) || unit != catalog_log(call)->period) {
        return STATUS_OK;
    }
    /* A catalog from before a switch would turn the view to collections that are out of use. */
    TRY(catalog_refresh(call));
    if (!is_ours_to_keep(call)) {
        return STATUS_OK;
    }
    periods_t periods = {0};
    VEC_EACH (i, *added) {
        periods_insert(&call->arena, &periods, added->items[i]);
    }
    bool has_changed;
    return show_unless_dropped(call, periods, &has_changed);
}

/* A change may have undone a later one of another process, so each is followed by another look at
 * the record, even where that shows a switch. */
status_t view_sync(call_t *call)
{
    status_t switched = STATUS_OK;
    retry_t retry = {0};
    while (is_ours_to_keep(call)) {
        bool has_changed = false;
        TRY(show_unless_dropped(call, (periods_t){0}, &has_changed));
        if (!has_changed || !retry_allowed(call, &retry, RETRY_IDEMPOTENT_STEP)) {
            break;
        }
        const status_t status = catalog_refresh(call);
        if (status_is(status, FAILURE_LAYOUT_CHANGED)) {
            switched = status;
        } else if (status) {
            return status;
        }
    }
    return switched;
}

status_t view_is_complete(call_t *call, bool *is_complete)
{
    const bson_t *entry;
    TRY(server_collection_entry(call, call_logical(call), &entry));
    *is_complete = false;
    if (!is_view(entry)) {
        return STATUS_OK;
    }
    /* The view tells by itself, and a find by id costs each collection one key at most. */
    const bson_t *find = DOC(&call->arena, "find", BCON_UTF8(call_logical(call)), "filter", "{",
                             "_id", BCON_MINKEY, "}");
    const status_t status = run_internal_read(call, call->target.database, find, NULL);
    *is_complete = !status;
    return status_is_rejection(status) ? STATUS_OK : status;
}

status_t view_remove(call_t *call)
{
    const bson_t *entry;
    TRY(server_collection_entry(call, call_logical(call), &entry));
    if (!is_view(entry)) {
        return STATUS_OK;
    }
    TRY(drop_physical(call, call_logical(call)));
    if (catalog_record(call)->switches == 0) {
        return STATUS_OK;
    }
    const status_t status = metadata_write(call, fence_command(call, call_logical(call)), NULL);
    return status_tolerate(status, SERVER_NAMESPACE_EXISTS);
}
