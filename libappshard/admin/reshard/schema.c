/* Gives a migration's new tables the program's indexes and options. */
#include "admin/reshard/schema.h"

#include "admin/reshard/state.h"
#include "catalog/catalog.h"
#include "catalog/preflight.h"
#include "catalog/record_update.h"
#include "ddl/physical.h"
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

status_t migration_check_schema(const migration_t *migration, const schema_t *schema,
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

status_t migration_record_present_schema(migration_t *migration)
{
    call_t *call = migration->call;
    const arena_t mark = call->arena;
    schema_t schema;
    status_t status = ddl_present_schema(call, &schema);
    const schema_t recorded = catalog_record(call)->schema;
    if (!status && !(bson_equal(schema.indexes, recorded.indexes) &&
                     bson_equal(schema.options, recorded.options))) {
        const bson_t *none_building = DOC(&call->arena, "building", "[", "]");
        status = record_set_schema(call, &schema, catalog_is_plain(call) ? none_building : NULL);
    }
    arena_rewind(&call->arena, &mark);
    /* The program's command that came first has recorded all of it. */
    return status_tolerate_kind(status, FAILURE_OVERTAKEN);
}

static status_t check_recorded_schema(const migration_t *migration)
{
    call_t *call = migration->call;
    const schema_t schema = catalog_record(call)->schema;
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
    return !record->is_changing && record->reshard.schema &&
           bson_equal(record_schema(&migration->call->arena, record), record->reshard.schema);
}

status_t migration_align_schema(migration_t *migration, const job_t *job)
{
    call_t *call = migration->call;
    TRY(migration_record_present_schema(migration));
    TRY(check_recorded_schema(migration));
    /* The program's command may not have reached the tables that the new layout keeps. */
    if (catalog_record(call)->is_changing) {
        TRY(job_make_tables(job, &(table_work_t){.scope = CHECK_UNVOUCHED}));
    }
    if (migration_schema_is_aligned(migration)) {
        return STATUS_OK;
    }
    /* The schema is taken before the work, so that a change during it calls for another round. */
    const bson_t *schema = record_schema(&call->arena, catalog_record(call));
    if (migration->built.count > 0) {
        TRY(job_make_tables(
            job, &(table_work_t){.tables = migration->built, .coming = PRESENT_PERIODS}));
    }
    return state_save_schema(migration, schema);
}

status_t migration_build_deferred_indexes(migration_t *migration, const job_t *job)
{
    const table_t *log = layout_log(&migration->to);
    if (!conform_defers_indexes(log)) {
        return STATUS_OK;
    }
    TRY(job_progress(job, "building indexes", 0, -1));
    return job_make_tables(job, &(table_work_t){.tables = {&log, 1, 1}});
}
