/* The jobs verify and repair. */
#include "admin/sizes.h"
#include "admin/verify/repair.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "ddl/indexes.h"
#include "plan/schema.h"

typedef struct {
    int64_t missing_indexes;
    int64_t unrecorded; /* collections of a period that readers do not know of */
} schema_faults_t;

static bool check_collection(call_t *call, destination_t *destination, bool mends,
                             schema_faults_t *faults)
{
    arena_t *arena = &call->arena;
    const schema_faults_t before = *faults;
    const bson_t *present;
    if (!indexes_read(call, destination->name, true, &present)) {
        return call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND);
    }
    DOC_EACH (element, schema_indexes(arena, &call->catalog->layout, destination->table,
                                      call->catalog->indexes)) {
        const bson_t *index = iter_doc(arena, &element);
        bson_iter_t wanted;
        faults->missing_indexes += doc_find(index, index_is_own(index) ? "key" : "name", &wanted) &&
                                           !index_find(arena, present, &wanted)
                                       ? 1
                                       : 0;
    }
    faults->unrecorded +=
        catalog_has_period(call, destination->table, destination->partition.period) ? 0 : 1;
    const bool sound =
        faults->missing_indexes + faults->unrecorded == before.missing_indexes + before.unrecorded;
    return sound || !mends || provision(call, destination, 1, PROVISION_REINDEX);
}

static bool check_schema(job_t *job, bool mends, schema_faults_t *faults)
{
    call_t *call = job->call;
    strings_t names = {0};
    /* The record is read second, for a period is in it before its collections exist. */
    bool ok = inventory_names(call, &names) && catalog_refresh(call);
    const layout_t *layout = &call->catalog->layout;
    for (size_t t = 0; ok && t < layout->tables.count; t++) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        for (size_t i = 0; ok && i < existing.partitions.count; i++) {
            const arena_t mark = call->arena;
            destination_t destination =
                destination_of(call, existing.table, existing.partitions.items[i]);
            ok = job_progress(job, "checking indexes", (int64_t)i,
                              (int64_t)existing.partitions.count) &&
                 check_collection(call, &destination, mends, faults);
            arena_rewind(&call->arena, &mark);
        }
    }
    return ok;
}

static bool bound_by_time(job_t *job, audit_t *audit)
{
    call_t *call = job->call;
    const layout_t *layout = &call->catalog->layout;
    bson_iter_t since;
    if (!doc_find(job->opts, "since", &since)) {
        return true;
    }
    if (!layout->time_field) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "\"since\" needs a time_field in [collection %s]", layout->section);
    }
    audit->since =
        DOC(&call->arena, BCON_UTF8(layout->time_field), "{", "$gte", BCON_ITER(&since), "}");
    return true;
}

static bool inspect(job_t *job, bool mends)
{
    call_t *call = job->call;
    call->writes = mends;
    if (!catalog_refresh(call)) {
        return false;
    }
    const layout_t *layout = &call->catalog->layout;
    int64_t left = 0;
    int64_t strays = 0;
    schema_faults_t schema = {0};
    audit_t audit = {.job = job,
                     .log = layout_log(layout),
                     .copies = layout_tables_from(&call->arena, layout, 1),
                     .mend = mends ? repair_faults : NULL,
                     .context = &left};
    if (!bound_by_time(job, &audit) ||
        (call->catalog->record && !check_schema(job, mends, &schema)) ||
        !sizes_of_strays(call, &strays) || (mends && strays > 0 && !repair_strays(job, &left)) ||
        !audit_run(&audit)) {
        return false;
    }
    bson_t *found = arena_doc(&call->arena);
    for (fault_kind_t kind = 0; kind < FAULT_KINDS; kind++) {
        doc_append_count(found, FAULT_WORDS[kind], audit.counts[kind]);
    }
    doc_append_count(found, "unplaced_documents", strays);
    doc_append_count(found, "missing_indexes", schema.missing_indexes);
    doc_append_count(found, "unrecorded_collections", schema.unrecorded);
    left += audit.counts[FAULT_UNPLACEABLE_DOCUMENT] + audit.counts[FAULT_REPEATED_ID];
    DOC_EACH (count, mends ? NULL : found) {
        left += bson_iter_as_int64(&count);
    }
    doc_append_count(job->report, "documents", audit.documents);
    doc_append_count(job->report, "rows", audit.rows);
    BCON_APPEND(job->report, "found", BCON_DOCUMENT(found), "examples",
                BCON_ARRAY(audit.examples.doc), "clean", BCON_BOOL(left == 0));
    return true;
}

static bool verify(job_t *job)
{
    return inspect(job, false);
}

static bool repair(job_t *job)
{
    return inspect(job, true);
}

JOB(verify, "since")
JOB(repair, "since", "rate")
