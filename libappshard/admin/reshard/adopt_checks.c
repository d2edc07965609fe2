/* Reads the existing documents for what would make an adoption lose or misplace some. */
#include "admin/reshard/adopt_checks.h"

#include "admin/sizes.h"
#include "admin/verify/audit.h"
#include "admin/verify/repair.h"
#include "base/path.h"
#include "catalog/inventory.h"
#include "plan/filter.h"
#include "read/collect.h"
#include "server/driver_quirks.h"

status_t adopt_check_present_rows(const migration_t *migration, int64_t *rows)
{
    call_t *call = migration->call;
    *rows = 0;
    VEC_EACH (t, migration->built) {
        collection_set_t existing;
        int64_t count = 0;
        const table_t in_use = table_unstaged(migration->built.items[t]);
        TRY(inventory_of_table(call, &in_use, &existing));
        TRY(sizes_count_checking_zero(call, &existing.names, &count));
        if (count > 0 && table_is_log(migration->built.items[t])) {
            return status_refusal(call, APPSHARD_ERROR_REFUSED,
                                  "programs use the plain collection, but %s or another bucket has "
                                  "documents too; move those into it, or rename the buckets",
                                  existing.names.items[0]);
        }
        if (count > 0 && migration->documents == 0) {
            return status_refusal(
                call, APPSHARD_ERROR_REFUSED,
                "%s has documents, but the log has none; if those are whole documents, give the "
                "key to the collection and not to a query table",
                existing.names.items[0]);
        }
        *rows += count;
    }
    doc_append_count(migration->job->report, "present_rows", *rows);
    return STATUS_OK;
}

/* Returns a condition for an array at any prefix of the path: at "a" or at "a.b" for "a.b". */
static const bson_t *array_condition(arena_t *arena, const char *path)
{
    list_t conditions = list_new(arena);
    for (size_t length = 0; length < strlen(path);) {
        length += 1 + strcspn(path + length + 1, ".");
        const char *prefix = arena_strndup(arena, path, length);
        list_add(&conditions, DOC(arena, BCON_UTF8(prefix), "{", "$type", "array", "}"));
    }
    return DOC(arena, "$or", BCON_ARRAY(conditions.doc));
}

static void add_parallel_array_conditions(arena_t *arena, const bson_t *keys, list_t *conditions)
{
    DOC_EACH (first, keys) {
        for (bson_iter_t second = first; bson_iter_next(&second);) {
            const char *paths[] = {bson_iter_key(&first), bson_iter_key(&second)};
            if (!path_within(paths[1], path_root(arena, paths[0]))) {
                list_add(conditions, filter_and(arena, array_condition(arena, paths[0]),
                                                array_condition(arena, paths[1])));
            }
        }
    }
}

status_t adopt_check_arrays(const migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const strings_t paths = layout_partition_keys(arena, &migration->to);
    list_t conditions = list_new(arena);
    VEC_EACH (i, paths) {
        list_add(&conditions, array_condition(arena, paths.items[i]));
    }
    VEC_EACH (t, migration->to.tables) {
        const docs_t *indexes = &migration->to.tables.items[t].policy.indexes;
        VEC_EACH (i, *indexes) {
            add_parallel_array_conditions(arena, indexes->items[i], &conditions);
        }
    }
    if (conditions.count == 0) {
        return STATUS_OK;
    }
    const bson_t *filter = DOC(arena, "$or", BCON_ARRAY(conditions.doc));
    collection_set_t existing;
    TRY(inventory_of_table(call, migration->log, &existing));
    VEC_EACH (i, existing.names) {
        /* No index can tell an array, but the server would walk one, and fetch each document by it.
         */
        const char *order =
            quirk_scannable(call, existing.names.items[i], filter) == filter ? "$natural" : "_id";
        const bson_t *opts = DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}", "limit",
                                 BCON_INT32(1), "hint", "{", BCON_UTF8(order), BCON_INT32(1), "}");
        const collection_set_t collections =
            collection_set_of_one(arena, migration->log, existing.names.items[i], filter);
        docs_t found = {0};
        TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &found));
        if (found.count > 0) {
            return status_refusal(
                call, APPSHARD_ERROR_KEY,
                "the document %.100s has an array in a placing field, or parallel arrays in the "
                "fields of an index; change it, or shard.ini",
                doc_text(arena, found.items[0]));
        }
    }
    return STATUS_OK;
}

status_t adopt_check_placement(const migration_t *migration, const job_t *job, bool moves)
{
    call_t *call = migration->call;
    if (!table_is_partitioned(migration->log)) {
        return STATUS_OK;
    }
    repair_t repair = {.job = job};
    audit_spec_t spec = {.job = job, .log = migration->log};
    if (moves) {
        spec.repair = repair_faults;
        spec.repair_context = &repair;
    }
    int64_t unrouted = 0;
    TRY(sizes_count_unrouted(call, &unrouted));
    if (moves && unrouted > 0) {
        TRY(repair_unrouted(&repair));
    }
    audit_result_t audit;
    TRY(audit_run(&spec, &audit));

    const char *example =
        doc_text(&call->arena, doc_child(&call->arena, audit.faults.examples.doc, "0"));
    const int64_t unrepairable = repair.unmoved + fault_tally_unrepairable(&audit.faults);
    if (unrepairable > 0) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "some documents (%" PRId64
                              ") have a repeated id, or an array in a placing "
                              "field; change them first. %s",
                              unrepairable, example);
    }
    const int64_t misplaced = audit.faults.counts[FAULT_MISPLACED_DOCUMENT] + unrouted;
    doc_append_count(job->report, "misplaced", misplaced);
    if (misplaced != 0 && !doc_flag(job->opts, "move")) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "some documents (%" PRId64
                              ") do not lie where shard.ini places them; check "
                              "key, hash and buckets, or adopt with --move. %s",
                              misplaced, example);
    }
    return STATUS_OK;
}
