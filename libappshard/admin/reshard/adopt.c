/* Adopting is a migration from the layout that the documents lie in already: one plain collection,
 * or a log that was split by hand. Its record keeps the library's callers out until it is done. */
#include "admin/reshard/migration.h"

#include "admin/sizes.h"
#include "admin/verify/repair.h"
#include "catalog/inventory.h"
#include "catalog/open_files.h"
#include "catalog/preflight.h"
#include "catalog/provision.h"
#include "layout/codec.h"
#include "read/route.h"
#include "read/stream.h"

static bool count_table(call_t *call, const table_t *table, collection_set_t *existing,
                        int64_t *documents)
{
    return inventory_of_table(call, table, existing) &&
           sizes_count_surely(call, &existing->names, documents);
}

/* With too few buckets in shard.ini, the documents of the rest would be left out unnoticed. */
static bool check_no_bucket_is_left(call_t *call, const collection_set_t *log)
{
    const size_t stem = strlen(call_logical(call));
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    VEC_EACH (i, names) {
        const char *suffix = names.items[i] + stem;
        bool any = false;
        if (suffix[0] == '_' && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")] &&
            !strings_contain(&log->names, names.items[i]) &&
            !collection_has_documents(call, names.items[i], &any)) {
            return false;
        }
        if (any) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "%s has documents, but is no bucket under shard.ini; check buckets "
                             "and suffix, or rename it",
                             names.items[i]);
        }
    }
    return true;
}

/* All collections of the log must compare and validate alike. Each gets the indexes of all. */
static bool read_ground(migration_t *migration, const collection_set_t *log,
                        existing_schema_t *existing_schema)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    list_t indexes = list_new(arena);
    strings_t index_names = {0};
    *existing_schema = (existing_schema_t){indexes.doc, arena_doc(arena)};
    VEC_EACH (i, log->names) {
        existing_schema_t own = {arena_doc(arena), arena_doc(arena)};
        if (!preflight_read_schema(call, log->names.items[i], call->target.state->configured,
                                   &own)) {
            return false;
        }
        if (i > 0 && !bson_equal(own.options, existing_schema->options)) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "%s and %s have different options, such as a collation or a "
                             "validator; make them alike",
                             log->names.items[0], log->names.items[i]);
        }
        existing_schema->options = own.options;
        DOC_EACH (element, own.indexes) {
            const char *name = doc_string(iter_doc(arena, &element), "name");
            if (!strings_contain(&index_names, name)) {
                VEC_PUSH(arena, index_names, name);
                list_add_iter(&indexes, &element);
            }
        }
    }
    return true;
}

static bool choose_source(migration_t *migration, existing_schema_t *existing_schema)
{
    call_t *call = migration->call;
    const layout_t *configured = call->target.state->configured;
    table_t *source = arena_alloc(&call->call_arena, sizeof *source);
    collection_set_t existing;
    int64_t documents;
    *source = *layout_log(configured);
    if (!count_table(call, source, &existing, &documents)) {
        return false;
    }
    if (documents == 0) {
        *source = (table_t){.name = "", .generation = 1};
        if (!count_table(call, source, &existing, &documents)) {
            return false;
        }
    }
    if ((documents == 0 || table_is_split(source)) && !check_no_bucket_is_left(call, &existing)) {
        return false;
    }
    migration->from = *configured;
    migration->from.tables.items = source;
    migration->from.tables.count = 1;
    migration_choose_target(migration, NULL);
    migration_derive(migration);
    return read_ground(migration, &existing, existing_schema);
}

/* Rows that were made by hand will be made equal to the log, and an empty one would remove all. */
static bool count_present_rows(migration_t *migration, int64_t *total)
{
    VEC_EACH (t, migration->built) {
        collection_set_t existing;
        int64_t rows;
        if (!count_table(migration->call, migration->built.items[t], &existing, &rows)) {
            return false;
        }
        if (rows > 0 && migration->documents == 0) {
            return CALL_FAIL(migration->call, APPSHARD_ERROR_REFUSED,
                             "%s has documents, but the log has none; if those are whole "
                             "documents, give the key to the collection and not to a query table",
                             existing.names.items[0]);
        }
        *total += rows;
    }
    doc_append_count(migration->job->report, "present_rows", *total);
    return true;
}

static bool check_no_arrays(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const strings_t paths = layout_partition_keys(arena, &migration->to);
    list_t arrays = list_new(arena);
    VEC_EACH (i, paths) {
        const char *path = paths.items[i];
        for (size_t length = 0; length < strlen(path);) {
            length += 1 + strcspn(path + length + 1, ".");
            list_add(&arrays, DOC(arena, BCON_UTF8(arena_strndup(arena, path, length)), "{",
                                  "$type", "array", "}"));
        }
    }
    collection_set_t existing = {0};
    if (arrays.count > 0 && !inventory_of_table(call, migration->log, &existing)) {
        return false;
    }
    VEC_EACH (i, existing.names) {
        const collection_set_t collections =
            collection_set_of_one(&call->arena, migration->log, existing.names.items[i],
                                  DOC(arena, "$or", BCON_ARRAY(arrays.doc)));
        docs_t found = {0};
        if (!stream_collect(
                call, &collections,
                DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(1)),
                false, &found)) {
            return false;
        }
        if (found.count > 0) {
            return CALL_FAIL(call, APPSHARD_ERROR_KEY,
                             "the document %.100s has an array in a placing field; change it, or "
                             "choose another key",
                             doc_text(arena, found.items[0]));
        }
    }
    return true;
}

static bool record_periods(call_t *call, const table_t *log)
{
    collection_set_t existing = {0};
    bool ok = log->period == PERIOD_NONE || inventory_of_table(call, log, &existing);
    for (size_t i = 0; ok && i < existing.partitions.count; i++) {
        destination_t destination = destination_of(call, log, existing.partitions.items[i]);
        ok = provision(call, &destination, 1, PROVISION_REINDEX);
    }
    return ok;
}

static bool check_placement(migration_t *migration, bool moves)
{
    call_t *call = migration->call;
    int64_t strays;
    int64_t left = 0;
    audit_t audit = {.job = migration->job,
                     .log = migration->log,
                     .mend = moves ? repair_faults : NULL,
                     .context = &left};
    if (!table_is_split(migration->log)) {
        return true;
    }
    if (!sizes_of_strays(call, &strays) ||
        (moves && strays > 0 && !repair_strays(migration->job, &left)) || !audit_run(&audit)) {
        return false;
    }
    const int64_t misplaced = audit.counts[FAULT_MISPLACED_DOCUMENT] + strays;
    left += audit.counts[FAULT_UNPLACEABLE_DOCUMENT] + audit.counts[FAULT_REPEATED_ID];
    const char *example = doc_text(&call->arena, doc_child(&call->arena, audit.examples.doc, "0"));
    if (left > 0) {
        return CALL_FAIL(
            call, APPSHARD_ERROR_REFUSED,
            "%" PRId64
            " documents have a repeated id, or an array in a placing field; change them first. %s",
            left, example);
    }
    doc_append_count(migration->job->report, "misplaced", misplaced);
    return misplaced == 0 || doc_flag(migration->job->opts, "move") ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "%" PRId64 " documents do not lie where shard.ini places them; check key, "
                     "hash and buckets, or adopt with --move. %s",
                     misplaced, example);
}

/* The checks run on a record that is not stored yet, so that a refusal leaves nothing. */
static bool begin(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    existing_schema_t existing_schema;
    int64_t rows = 0;
    if (!catalog_take_up(call, NULL) || !choose_source(migration, &existing_schema) ||
        !migration_check_parked_names(migration) || !migration_report(migration) ||
        !count_present_rows(migration, &rows) || !check_no_arrays(migration)) {
        return false;
    }
    const bool dry = doc_flag(migration->job->opts, "dryRun");
    if ((dry || !doc_flag(migration->job->opts, "move")) && !check_placement(migration, false)) {
        return false;
    }
    if (dry) {
        return true;
    }
    bson_t *state = DOC(arena, "found_rows", BCON_BOOL(rows > 0));
    bson_concat(state, migration_state(migration));
    const bson_t *fields =
        DOC(arena, "tables", BCON_ARRAY(tables_encode(arena, &migration->from)), "busy", "adopt",
            "reshard", BCON_DOCUMENT(state), "history",
            BCON_ARRAY(doc_child(arena, history_entry(call, "adopt", "started"), "$each")));
    if (!open_files_check_layout(call, &migration->to) ||
        !catalog_insert(call, &existing_schema, fields)) {
        return call_tolerate(call, SERVER_DUPLICATE_KEY) &&
               CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s is being adopted by another process; wait for it, or stop it",
                         call_namespace(call, call_logical(call)));
    }
    return catalog_refresh(call);
}

static bool abandon(migration_t *migration)
{
    call_t *call = migration->call;
    return doc_flag(migration->job->opts, "dryRun") ||
           (migration_claim(migration) &&
            migration_undo(migration, !doc_flag(call->catalog->record, "reshard.found_rows")) &&
            catalog_remove(call));
}

static bool adopt(job_t *job)
{
    call_t *call = job->call;
    migration_t migration = {.job = job, .call = call, .adopts = true};
    const bool dry = doc_flag(job->opts, "dryRun");
    const bson_t *record;
    job->context = &migration;
    call->resumes = "adopt";
    if (!catalog_read_record(call, &record)) {
        return false;
    }
    const char *busy = doc_string(record, "busy");
    const bool begun = busy && strcmp(busy, "adopt") == 0;
    if (!begun && doc_flag(job->opts, "abandon")) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED, "no adoption of %s is under way",
                         call_namespace(call, call_logical(call)));
    }
    if (record && !begun) {
        return catalog_refresh(call) && BSON_APPEND_UTF8(job->report, "outcome", "unchanged");
    }
    call->switches = true;
    if (begun && !(catalog_refresh(call) && migration_load(&migration))) {
        return false;
    }
    if (doc_flag(job->opts, "abandon")) {
        return abandon(&migration) && BSON_APPEND_UTF8(job->report, "outcome", "abandoned");
    }
    if (!(begun ? migration_report(&migration) && (dry || migration_claim(&migration))
                : begin(&migration))) {
        return false;
    }
    job->on_progress = dry ? NULL : migration_beat;
    /* A run that began with --move may not have checked the placement yet. */
    const bool moves = doc_flag(job->opts, "move");
    return (dry || (record_periods(call, migration.log) &&
                    (!(moves || begun) || check_placement(&migration, moves)) &&
                    migration_run(&migration))) &&
           BSON_APPEND_UTF8(job->report, "outcome", "switched");
}

JOB(adopt, "dryRun", "rate", "abandon", "move")
