#include "admin/reshard/migration.h"

#include "admin/sizes.h"
#include "admin/verify/audit.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/preflight.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "read/route.h"
#include "read/stream.h"

enum { SAMPLED_DOCUMENTS = 1000, INDEX_ENTRY_BYTES = 40 };

/* A name's fences stand for ever, so none of its generations is used twice. */
static uint32_t next_generation(const migration_t *migration, const bson_t *record,
                                const char *name)
{
    arena_t *arena = &migration->call->arena;
    const table_t *present = migration->adopts ? NULL : layout_table(&migration->from, name);
    int64_t last = present ? present->generation : 0;
    DOC_EACH (tables, doc_child(arena, record, "earlier")) {
        ITER_EACH (element, &tables) {
            const bson_t *entry = iter_doc(arena, &element);
            const char *its_name = doc_string(entry, "name");
            last = its_name && strcmp(its_name, name) == 0
                       ? BSON_MAX(last, doc_int(entry, "generation"))
                       : last;
        }
    }
    return (uint32_t)last + 1;
}

/* A process that has the old layout must meet a fence with every write that a new table needs. It
 * does if it writes to a table that goes, whenever it changes a field that the new ones copy. */
static bool old_writers_meet_a_fence(const migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const strings_t copied = layout_copied_fields(arena, &migration->from);
    const strings_t needed = layout_copied_fields(arena, &migration->to);
    VEC_EACH (i, needed) {
        if (!strings_contain(&copied, needed.items[i])) {
            return false;
        }
    }
    VEC_EACH (i, migration->from.tables) {
        const table_t *table = &migration->from.tables.items[i];
        if (!tables_alike(arena, table, layout_table(&migration->to, table->name))) {
            return true;
        }
    }
    return false;
}

void migration_choose_target(migration_t *migration, const bson_t *record)
{
    call_t *call = migration->call;
    migration->to = layout_copy(&call->call_arena, call->target.state->configured);
    VEC_EACH (i, migration->to.tables) {
        table_t *table = &migration->to.tables.items[i];
        const table_t *present = layout_table(&migration->from, table->name);
        const bool stays = tables_alike(&call->arena, table, present);
        table->state = stays ? TABLE_READY : TABLE_BUILDING;
        table->generation =
            stays ? present->generation : next_generation(migration, record, table->name);
    }
    table_t *log = &migration->to.tables.items[0];
    if (!migration->adopts && log->state == TABLE_READY && !old_writers_meet_a_fence(migration)) {
        log->generation = next_generation(migration, record, "");
    }
}

void migration_derive(migration_t *migration)
{
    arena_t *kept = &migration->call->call_arena;
    migration->built = (tables_t){0};
    VEC_EACH (i, migration->to.tables) {
        if (migration->to.tables.items[i].state == TABLE_BUILDING) {
            VEC_PUSH(kept, migration->built, &migration->to.tables.items[i]);
        }
    }
    /* A table that is not rebuilt stays, or is renamed to its next generation. */
    migration->parked = layout_copy(kept, &migration->from);
    VEC_EACH (i, migration->parked.tables) {
        table_t *table = &migration->parked.tables.items[i];
        const table_t *successor = layout_table(&migration->to, table->name);
        if (successor && successor->state == TABLE_READY) {
            table->generation = successor->generation;
        } else {
            table->state = TABLE_RETIRED;
        }
    }
    migration->log = layout_log(&migration->from);
}

bool migration_check_schema(migration_t *migration, const bson_t *indexes, const bson_t *options)
{
    call_t *call = migration->call;
    DOC_EACH (index, indexes) {
        if (!schema_check_index(&call->arena, &migration->to, options,
                                iter_doc(&call->arena, &index), &call->failure.error)) {
            return false;
        }
    }
    return true;
}

static bool fail_name_taken(call_t *call, const char *name)
{
    return CALL_FAIL(
        call, APPSHARD_ERROR_REFUSED,
        "this run needs the name %s, which another collection has; rename or drop that", name);
}

bool migration_check_new_names(const migration_t *migration)
{
    VEC_EACH (t, migration->built) {
        collection_set_t existing;
        bool any = false;
        if (!inventory_of_table(migration->call, migration->built.items[t], &existing)) {
            return false;
        }
        VEC_EACH (i, existing.names) {
            if (!collection_has_documents(migration->call, existing.names.items[i], &any) || any) {
                return any && fail_name_taken(migration->call, existing.names.items[i]);
            }
        }
    }
    return true;
}

bool migration_moves_table(const migration_t *migration, size_t index)
{
    const table_t *table = &migration->from.tables.items[index];
    const table_t *parked = &migration->parked.tables.items[index];
    return parked->state != table->state || parked->generation != table->generation;
}

bool migration_check_parked_names(const migration_t *migration)
{
    VEC_EACH (t, migration->parked.tables) {
        collection_set_t existing = {0};
        if (migration_moves_table(migration, t) &&
            !inventory_of_table(migration->call, &migration->parked.tables.items[t], &existing)) {
            return false;
        }
        if (existing.names.count > 0) {
            return fail_name_taken(migration->call, existing.names.items[0]);
        }
    }
    return true;
}

/* Before compression, and so on the high side. */
static int64_t estimate_bytes(const migration_t *migration, const table_t *table,
                              const docs_t *sample)
{
    call_t *call = migration->call;
    bson_t *buffer = arena_doc(&call->arena);
    int64_t bytes = 0;
    VEC_EACH (i, *sample) {
        bytes += copy_of(table, sample->items[i], buffer)->len;
    }
    const int64_t indexes = open_files_per_collection(call, &migration->to, table) - 1;
    return sample->count == 0 ? 0
                              : migration->documents *
                                    (bytes / (int64_t)sample->count + indexes * INDEX_ENTRY_BYTES);
}

static bool report_needs(const migration_t *migration, const collection_set_t *log)
{
    call_t *call = migration->call;
    docs_t sample = {0};
    for (size_t i = 0; i < log->names.count && sample.count < SAMPLED_DOCUMENTS; i++) {
        const collection_set_t collections =
            collection_set_of_one(&call->arena, log->table, log->names.items[i], NULL);
        if (!stream_collect(call, &collections,
                            DOC(&call->arena, "limit", BCON_INT32(SAMPLED_DOCUMENTS / 10)), false,
                            &sample)) {
            return false;
        }
    }
    int64_t bytes = 0;
    int64_t files = 0;
    VEC_EACH (i, migration->built) {
        const table_t *table = migration->built.items[i];
        const int64_t periods = table->period == PERIOD_NONE
                                    ? 1
                                    : BSON_MAX((int64_t)catalog_periods(call, table)->count, 1);
        bytes += estimate_bytes(migration, table, &sample);
        files += periods * table_value_count(table) * table_bucket_count(table) *
                 open_files_per_collection(call, &migration->to, table);
    }
    const open_files_t open_files = open_files_read(call);
    doc_append_count(migration->job->report, "disk_bytes", bytes);
    doc_append_count(migration->job->report, "open_files", files);
    if (open_files.known) {
        doc_append_count(migration->job->report, "open_files_free",
                         open_files.limit - open_files.used);
    }
    return true;
}

static const char *generation_title(call_t *call, const table_t *table)
{
    const table_t unsplit = {.name = table->name, .generation = table->generation};
    return partition_name(&call->arena, call_logical(call), &unsplit, (partition_t){0});
}

bool migration_report(migration_t *migration)
{
    call_t *call = migration->call;
    bson_t *report = migration->job->report;
    list_t built = list_new(&call->arena);
    list_t retired = list_new(&call->arena);
    VEC_EACH (i, migration->built) {
        list_add_string(&built, generation_title(call, migration->built.items[i]));
    }
    VEC_EACH (i, migration->parked.tables) {
        if (migration->parked.tables.items[i].state == TABLE_RETIRED) {
            list_add_string(&retired, generation_title(call, &migration->parked.tables.items[i]));
        }
    }
    BCON_APPEND(
        report, "built", BCON_ARRAY(built.doc), "retired", BCON_ARRAY(retired.doc), "holds_writes",
        BCON_BOOL(!migration->adopts && call->catalog->deployment == DEPLOYMENT_STANDALONE));
    if (layout_log(&migration->parked)->generation != layout_log(&migration->from)->generation) {
        BSON_APPEND_UTF8(report, "log_renamed_to",
                         generation_title(call, layout_log(&migration->parked)));
    }
    collection_set_t log;
    sizes_t sizes = {0};
    if (!inventory_of_table(call,
                            layout_log(&call->catalog->layout)->state == TABLE_RETIRED
                                ? layout_log(&migration->parked)
                                : migration->log,
                            &log) ||
        !sizes_add_all(call, &log.names, &sizes)) {
        return false;
    }
    migration->documents = sizes.documents;
    migration->mean_document_bytes = sizes.data_bytes / BSON_MAX(sizes.documents, 1);
    doc_append_count(report, "documents", sizes.documents);
    return !doc_flag(migration->job->opts, "dryRun") || report_needs(migration, &log);
}
