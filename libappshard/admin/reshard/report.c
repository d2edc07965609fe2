/* Measures the log, and estimates what the new tables need. */
#include "admin/reshard/report.h"

#include "admin/sizes.h"
#include "catalog/catalog.h"
#include "catalog/gate.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/preflight.h"
#include "read/collect.h"
#include "write/copies.h"

enum { SAMPLE_SIZE = 1000, SAMPLE_BATCH_SIZE = 100, INDEX_ENTRY_BYTES = 40 };

/* Returns the table's name with its generation, such as "clicks_by_uid_g2" or "clicks_old1". */
static const char *generation_title(call_t *call, const table_t *table)
{
    const table_t whole = {.name = table->name,
                           .generation = table->generation,
                           .state = table->state == TABLE_RETIRED ? TABLE_RETIRED : TABLE_READY};
    return catalog_partition_name(call, &whole, (partition_t){0});
}

/* Returns the title that a table of the new layout has after the switch. */
static const char *final_title(const migration_t *migration, const table_t *table)
{
    if (migration->goes_home && table_is_log(table)) {
        return call_logical(migration->call);
    }
    return generation_title(migration->call, table);
}

static void report_tables(const migration_t *migration)
{
    call_t *call = migration->call;
    list_t built = list_new(&call->arena);
    VEC_EACH (i, migration->built) {
        list_add_string(&built, final_title(migration, migration->built.items[i]));
    }
    list_t retired = list_new(&call->arena);
    VEC_EACH (i, migration->renamed.tables) {
        const table_t *table = &migration->renamed.tables.items[i];
        if (table->state == TABLE_RETIRED) {
            list_add_string(&retired, generation_title(call, table));
        }
    }
    bson_t *report = migration->job->report;
    BSON_APPEND_ARRAY(report, "built", built.doc);
    BSON_APPEND_ARRAY(report, "retired", retired.doc);
    BSON_APPEND_BOOL(report, "holds_writes",
                     !migration->is_locked_throughout && migration->built.count > 0 &&
                         catalog_deployment(call) == DEPLOYMENT_STANDALONE);
    const table_t *renamed_log = layout_log(&migration->renamed);
    if (renamed_log->generation != layout_log(&migration->from)->generation) {
        BSON_APPEND_UTF8(report, "log_renamed_to", final_title(migration, renamed_log));
    }
    if (!migration->is_locked_throughout) {
        doc_append_count(report, "min_seconds", GATE_NOTICE_SECONDS);
    }
}

/* Returns the name of one of the program's indexes that starts with the path, or NULL. */
static const char *index_starting_with(arena_t *arena, const bson_t *indexes, const char *path)
{
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        if (strcmp(doc_first_key(doc_child(arena, index, "key")), path) == 0) {
            return doc_string(index, "name");
        }
    }
    return strcmp(path, "_id") == 0 ? "_id_" : NULL;
}

/* The layout's own indexes go with it, and finds by these fields would then read every document. */
static void report_unindexed_keys(const migration_t *migration)
{
    call_t *call = migration->call;
    strings_t paths = {0};
    VEC_EACH (t, migration->from.tables) {
        const strings_t *key = &migration->from.tables.items[t].key;
        if (key->count > 0 &&
            !index_starting_with(&call->arena, catalog_record(call)->schema.indexes,
                                 key->items[0])) {
            strings_add_once(&call->arena, &paths, key->items[0]);
        }
    }
    BSON_APPEND_ARRAY(migration->job->report, "unindexed_keys",
                      list_of_strings(&call->arena, &paths));
}

/* Takes the first documents of one collection after another, until the sample is large enough. */
static status_t sample_log(call_t *call, const collection_set_t *log, docs_t *sample)
{
    const bson_t *opts = DOC(&call->arena, "limit", BCON_INT32(SAMPLE_BATCH_SIZE));
    for (size_t i = 0; i < log->names.count && sample->count < SAMPLE_SIZE; i++) {
        const collection_set_t collections =
            collection_set_of_one(&call->arena, log->table, log->names.items[i], NULL);
        TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, sample));
    }
    return STATUS_OK;
}

/* The estimate leaves compression out, and so is on the high side. */
static int64_t estimate_bytes(const migration_t *migration, const table_t *table,
                              const docs_t *sample)
{
    if (sample->count == 0) {
        return 0;
    }
    call_t *call = migration->call;
    bson_t *buffer = arena_doc(&call->arena);
    int64_t bytes = 0;
    VEC_EACH (i, *sample) {
        bytes += copy_of(table, sample->items[i], buffer)->len;
    }
    /* A collection has one file for its documents, and one for each index. */
    const int64_t indexes = open_files_per_collection(call, &migration->to, table) - 1;
    return migration->documents * (bytes / (int64_t)sample->count + indexes * INDEX_ENTRY_BYTES);
}

static int64_t estimate_files(const migration_t *migration, const table_t *table)
{
    int64_t periods = 1;
    if (table->period != PERIOD_NONE) {
        periods = BSON_MAX((int64_t)catalog_periods(migration->call, table)->count, 1);
    }
    return periods * (int64_t)table_collections_per_period(table) *
           open_files_per_collection(migration->call, &migration->to, table);
}

static status_t report_needs(const migration_t *migration, const collection_set_t *log)
{
    docs_t sample = {0};
    TRY(sample_log(migration->call, log, &sample));
    int64_t bytes = 0;
    int64_t files = 0;
    VEC_EACH (i, migration->built) {
        bytes += estimate_bytes(migration, migration->built.items[i], &sample);
        files += estimate_files(migration, migration->built.items[i]);
    }
    const open_files_t open_files = open_files_read(migration->call);
    bson_t *report = migration->job->report;
    doc_append_count(report, "disk_bytes", bytes);
    doc_append_count(report, "open_files", files);
    if (open_files.known) {
        doc_append_count(report, "open_files_free", open_files.limit - open_files.used);
    }
    return STATUS_OK;
}

status_t report_migration(migration_t *migration)
{
    call_t *call = migration->call;
    report_tables(migration);
    if (migration->kind == MIGRATION_UNSPLIT) {
        report_unindexed_keys(migration);
    }

    /* A run that was killed within its switch may have renamed the log, or be finished by now. */
    const table_t *log = catalog_record(call)->switches > 0 ? catalog_log(call) : migration->log;
    collection_set_t existing;
    sizes_t sizes = {0};
    TRY(inventory_of_table(call, log, &existing));
    TRY(sizes_add_all(call, &existing.names, &sizes));
    migration->documents = sizes.documents;
    migration->mean_document_bytes = sizes.data_bytes / BSON_MAX(sizes.documents, 1);
    doc_append_count(migration->job->report, "documents", sizes.documents);
    if (migration->job->is_dry_run) {
        TRY(report_needs(migration, &existing));
    }
    return STATUS_OK;
}

static void add_index_notices(const migration_t *migration, const schema_t *schema, list_t *notices)
{
    arena_t *arena = &migration->call->arena;
    for (size_t t = 1; t < migration->to.tables.count; t++) {
        const table_t *table = &migration->to.tables.items[t];
        if (table->key.count == 0) {
            continue;
        }
        const char *path = table->key.items[0];
        const char *index = index_starting_with(arena, schema->indexes, path);
        list_add_string(
            notices,
            arena_printf(arena,
                         "A find by %s without the library cannot use the query table %s. %s", path,
                         table->name,
                         index ? arena_printf(arena, "Keep the index %s for it.", index)
                               : "No index serves it, so it reads the whole log."));
    }
}

status_t report_who_notices(const migration_t *migration, const schema_t *schema)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const char *name = call_logical(call);
    const bool keeps_name =
        migration->goes_home || table_has_logical_name(layout_log(&migration->to));
    const bool has_view = layout_has_view(&migration->to);
    list_t notices = list_new(arena);
    list_add_string(
        &notices,
        keeps_name
            ? "A writer without the library leaves the query tables behind. Stop each one."
            : "A writer without the library gets an error from the switch on. Stop each one.");
    if (!keeps_name) {
        list_add_string(
            &notices,
            arena_printf(
                arena,
                has_view
                    ? "A reader without the library finds %s to be a view, which takes no hint, "
                      "text search or change stream."
                    : "A reader without the library gets an error from %s, unless you set view = "
                      "yes.",
                name));
    }
    list_add_string(&notices,
                    arena_printf(arena, "\"mongodump -c %s\" %s. Dump the whole database.", name,
                                 keeps_name ? "misses the query tables and the layout's record"
                                            : "still succeeds, but dumps no document"));
    docs_t views = {0};
    TRY(keeps_name ? STATUS_OK : preflight_list_views(call, &views));
    VEC_EACH (i, views) {
        list_add_string(
            &notices,
            arena_printf(arena, "The view %s reads %s, and will read each collection of the log.",
                         doc_string(views.items[i], "name"), name));
    }
    if (keeps_name || has_view) {
        add_index_notices(migration, schema, &notices);
    }
    BSON_APPEND_ARRAY(migration->job->report, "notices", notices.doc);
    return STATUS_OK;
}
