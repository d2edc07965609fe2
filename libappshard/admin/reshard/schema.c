/* Gives a migration's new tables the program's indexes and options. */
#include "admin/reshard/schema.h"

#include "admin/make_tables.h"
#include "admin/reshard/owned.h"
#include "admin/reshard/state.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/preflight.h"
#include "catalog/provision.h"
#include "ddl/index_list.h"
#include "plan/schema.h"

static status_t check_option(call_t *call, const bson_iter_t *option)
{
    bson_t *alone = arena_doc(&call->arena);
    doc_append_iter(alone, option);
    return preflight_check_options(call, alone);
}

static status_t check_index(const migration_t *migration, const bson_t *options,
                            const bson_t *index)
{
    call_t *call = migration->call;
    const status_t status = preflight_check_index(call, &migration->to, options, index);
    if (!status_is_ours(status)) {
        return status;
    }
    return status_refusal(call, APPSHARD_ERROR_REFUSED, "the index %s: %s",
                          doc_string(index, "name"), status_reason(status));
}

status_t migration_check_schema(const migration_t *migration, const existing_schema_t *schema,
                                blockers_t *blockers)
{
    call_t *call = migration->call;
    DOC_EACH (option, schema->options) {
        TRY(blockers_note(blockers, check_option(call, &option)));
    }
    DOC_EACH (element, schema->indexes) {
        const bson_t *index = iter_doc(&call->arena, &element);
        TRY(blockers_note(blockers, check_index(migration, schema->options, index)));
    }
    return STATUS_OK;
}

existing_schema_t migration_recorded_schema(const migration_t *migration)
{
    const record_t *record = catalog_record(migration->call);
    return (existing_schema_t){.indexes = record->indexes, .options = record->options};
}

status_t migration_record_plain_schema(migration_t *migration)
{
    call_t *call = migration->call;
    if (!migration->from.is_plain) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    existing_schema_t schema;
    TRY(preflight_read_schema(call, call_logical(call), &schema));
    const existing_schema_t recorded = migration_recorded_schema(migration);
    if (!bson_equal(schema.indexes, recorded.indexes) ||
        !bson_equal(schema.options, recorded.options)) {
        TRY(state_save_plain_schema(migration, &schema));
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static status_t check_recorded_schema(const migration_t *migration)
{
    call_t *call = migration->call;
    const existing_schema_t schema = migration_recorded_schema(migration);
    blockers_t blockers = {.call = call};
    TRY(migration_check_schema(migration, &schema, &blockers));
    TRY(blockers_conclude(&blockers, migration->job));
    VEC_EACH (i, migration->to.tables) {
        const table_t *table = &migration->to.tables.items[i];
        if (table->state == TABLE_READY && !migration_keeps_constraints(migration, table)) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "a unique index that was made during this run needs the query "
                                  "table %s built anew; abandon the run, and start it again",
                                  table->name);
        }
    }
    return STATUS_OK;
}

bool migration_schema_is_aligned(const migration_t *migration)
{
    const record_t *record = catalog_record(migration->call);
    return record->reshard.schema &&
           bson_equal(record_schema(&migration->call->arena, record), record->reshard.schema);
}

/* The server lists neither of these options once it is turned off, so the record then lacks it. */
static void append_removed_options(call_t *call, const table_t *table, bson_t *modify)
{
    arena_t *arena = &call->arena;
    const bson_t *aligned = doc_child(arena, catalog_record(call)->reshard.schema, "options");
    const bson_t *earlier = schema_options(arena, table, aligned);
    const bson_t *turned_off = DOC(arena, "validator", "{", "}", "changeStreamPreAndPostImages",
                                   "{", "enabled", BCON_BOOL(false), "}");
    DOC_EACH (option, turned_off) {
        const char *name = bson_iter_key(&option);
        if (doc_has(earlier, name) && !doc_has(modify, name)) {
            doc_append_iter(modify, &option);
        }
    }
}

/* Drops all of the program's indexes, and sets the record's options. make_tables() then builds the
 * indexes that the record has. */
static status_t reset_collection(migration_t *migration, const table_t *table, const char *name)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *present;
    TRY(indexes_read_visible(call, name, &present));
    DOC_EACH (element, present) {
        const bson_t *index = iter_doc(arena, &element);
        bson_iter_t index_name;
        if (index_is_callers(index) && doc_find(index, "name", &index_name)) {
            const bson_t *drop =
                DOC(arena, "dropIndexes", BCON_UTF8(name), "index", BCON_ITER(&index_name));
            TRY(owned_command(migration, name, drop));
        }
    }
    bson_t *modify = DOC(arena, "collMod", BCON_UTF8(name));
    doc_append_only(modify, schema_options(arena, table, catalog_record(call)->options),
                    CHANGEABLE_OPTIONS);
    append_removed_options(call, table, modify);
    return owned_command(migration, name, modify);
}

static status_t reset_table(migration_t *migration, const table_t *table)
{
    collection_set_t existing;
    TRY(inventory_of_table(migration->call, table, &existing));
    VEC_EACH (i, existing.names) {
        TRY(reset_collection(migration, table, existing.names.items[i]));
    }
    return STATUS_OK;
}

status_t migration_align_schema(migration_t *migration, const job_t *job)
{
    TRY(migration_record_plain_schema(migration));
    TRY(check_recorded_schema(migration));
    if (migration_schema_is_aligned(migration)) {
        return STATUS_OK;
    }
    /* The schema is taken before the work, so that a change during it calls for another round. */
    const record_t *record = catalog_record(migration->call);
    const bson_t *schema = record_schema(&migration->call->arena, record);
    const bool was_made_before = record->reshard.schema != NULL;
    for (size_t i = 0; was_made_before && i < migration->built.count; i++) {
        TRY(reset_table(migration, migration->built.items[i]));
    }
    made_collections_t made;
    TRY(make_tables(job, &migration->built, (ahead_t){0}, &made));
    return state_save_schema(migration, schema);
}

status_t migration_build_deferred_indexes(migration_t *migration, const job_t *job)
{
    call_t *call = migration->call;
    const table_t *log = layout_log(&migration->to);
    if (!provision_defers_indexes(log)) {
        return STATUS_OK;
    }
    collection_set_t existing;
    TRY(inventory_of_table(call, log, &existing));
    const int64_t total = (int64_t)existing.partitions.count;
    VEC_EACH (i, existing.partitions) {
        TRY(job_progress(job, "building indexes", (int64_t)i, total));
        destination_t destination = destination_of(call, log, existing.partitions.items[i]);
        TRY(provision(call, &destination, 1, PROVISION_REINDEX));
    }
    return STATUS_OK;
}
