/* Decides the generation and the state of each table of a migration's new layout. */
#include "admin/reshard/plan.h"

#include "admin/reshard/state.h"
#include "admin/sizes.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "layout/codec.h"
#include "server/commands.h"

/* The fences of a generation stand for ever, so a table never gets one that it has had before. What
 * an adoption starts from was under no layout, and so counts as no generation. */
uint32_t migration_first_generation(const migration_t *migration, const char *table_name)
{
    int64_t last = state_last_earlier_generation(migration->call, table_name);
    const table_t *present = layout_table(&migration->from, table_name);
    if (present && migration->kind != MIGRATION_ADOPTION) {
        last = BSON_MAX(last, (int64_t)present->generation);
    }
    return (uint32_t)last + 1;
}

static layout_t wanted_layout(const migration_t *migration)
{
    call_t *call = migration->call;
    const layout_t *configured = call->target.state->configured;
    if (migration->kind == MIGRATION_UNSPLIT) {
        return layout_plain(&call->call_arena, configured);
    }
    return layout_copy(&call->call_arena, configured);
}

/* A log that is not split belongs under the logical name, where other clients look for it. */
static bool must_go_home(const migration_t *migration, const table_t *log)
{
    return !table_is_partitioned(log) && !table_has_logical_name(log) &&
           !doc_flag(migration->job->opts, "renameLog");
}

bool migration_is_needed(const migration_t *migration)
{
    call_t *call = migration->call;
    const bool has_layout = record_exists(catalog_record(call)) && !catalog_is_plain(call);
    if (migration->kind != MIGRATION_RESHARD) {
        return has_layout == (migration->kind == MIGRATION_UNSPLIT);
    }
    return layout_difference(&call->arena, catalog_layout(call), call->target.state->configured) ||
           must_go_home(migration, catalog_log(call));
}

/* A log goes home by way of its next generation, which leaves a fence under its present name. */
static void plan_kept_log(migration_t *migration, table_t *log)
{
    bool adds_table = false;
    VEC_EACH (i, migration->to.tables) {
        adds_table |= !layout_table(&migration->from, migration->to.tables.items[i].name);
    }
    if (must_go_home(migration, log) ||
        (adds_table && doc_flag(migration->job->opts, "renameLog"))) {
        log->generation = migration_first_generation(migration, log->name);
    }
}

void migration_plan_new(migration_t *migration, const layout_t *from)
{
    call_t *call = migration->call;
    migration->from = *from;
    migration->to = wanted_layout(migration);
    VEC_EACH (i, migration->to.tables) {
        table_t *table = &migration->to.tables.items[i];
        const table_t *present = layout_table(&migration->from, table->name);
        if (tables_alike(&call->arena, table, present) &&
            migration_keeps_constraints(migration, table)) {
            table->state = TABLE_READY;
            table->generation = present->generation;
        } else {
            table->state = TABLE_BUILDING;
            table->is_staged = table_is_log(table);
            /* A change stream knows a table that was added after it opened by this part of the
             * name. */
            table->generation = BSON_MAX(migration_first_generation(migration, table->name),
                                         migration->kind == MIGRATION_ADOPTION ? 1U : 2U);
        }
    }
    table_t *log = &migration->to.tables.items[0];
    if (log->state == TABLE_READY) {
        plan_kept_log(migration, log);
    }
    migration->goes_home = must_go_home(migration, log);
    migration_derive(migration);
}

status_t migration_plan_resumed(migration_t *migration)
{
    call_t *call = migration->call;
    const record_t *record = catalog_record(call);
    const reshard_state_t *stored = &record->reshard;
    const layout_t wanted = wanted_layout(migration);
    if (!tables_decode(&call->call_arena, stored->from, catalog_layout(call), &migration->from) ||
        !tables_decode(&call->call_arena, stored->to, &wanted, &migration->to)) {
        return catalog_damaged_record(call);
    }
    migration->is_locked_throughout = record->lock == LOCK_ADOPT;
    if (stored->settings) {
        migration->to.wants_view = doc_flag(stored->settings, "view");
        own_indexes_decode(&call->call_arena,
                           doc_child(&call->call_arena, stored->settings, "own_indexes"),
                           &migration->to);
    }
    migration->goes_home = stored->goes_home;
    migration_derive(migration);
    const char *difference = layout_difference(&call->arena, &migration->to, &wanted);
    if (difference && !doc_flag(migration->job->opts, "abandon")) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "an unfinished run is taking %s to another layout than this one "
                              "(%s); finish it with its own shard.ini, or abandon it",
                              call_logical_namespace(call), difference);
    }
    return STATUS_OK;
}

static status_t check_names_are_free(call_t *call, const table_t *table, const strings_t *names)
{
    const collection_set_t existing = inventory_select(call, table, names);
    VEC_EACH (i, existing.names) {
        bool any = false;
        TRY(collection_has_documents(call, existing.names.items[i], &any));
        if (any) {
            return status_refusal(
                call, APPSHARD_ERROR_REFUSED,
                "this run needs the name %s, which another collection has; rename or drop that",
                existing.names.items[i]);
        }
    }
    return STATUS_OK;
}

status_t migration_check_built_names(const migration_t *migration)
{
    call_t *call = migration->call;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    VEC_EACH (t, migration->built) {
        const table_t *table = migration->built.items[t];
        table_t other = table_unstaged(table);
        TRY(check_names_are_free(call, table, &names));
        /* A takeover would gather what lies under the names of the first generation. */
        if (!table->is_staged && !catalog_is_resharding(call)) {
            other.generation = migration_first_generation(migration, table->name);
        }
        if (table->is_staged || other.generation != table->generation) {
            TRY(check_names_are_free(call, &other, &names));
        }
    }
    return STATUS_OK;
}

status_t migration_check_renamed_names(const migration_t *migration)
{
    strings_t names = {0};
    TRY(inventory_collection_names(migration->call, &names));
    VEC_EACH (t, migration->renamed.tables) {
        if (!migration_renames_table(migration, t)) {
            continue;
        }
        const collection_set_t existing =
            inventory_select(migration->call, &migration->renamed.tables.items[t], &names);
        if (existing.names.count > 0) {
            return status_refusal(
                migration->call, APPSHARD_ERROR_REFUSED,
                "this run needs the name %s, which another collection has; rename "
                "or drop that, with --clean-up if an earlier run has left it",
                existing.names.items[0]);
        }
    }
    return STATUS_OK;
}

status_t migration_check_none_unrouted(const migration_t *migration)
{
    call_t *call = migration->call;
    int64_t unrouted = 0;
    if (migration->goes_home) {
        TRY(sizes_count_unrouted(call, &unrouted));
    }
    if (unrouted > 0) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "some documents (%" PRId64
                              ") of %s went around the library, and this run "
                              "needs that name; run \"appshard repair\" first",
                              unrouted, call_logical_namespace(call));
    }
    return STATUS_OK;
}
