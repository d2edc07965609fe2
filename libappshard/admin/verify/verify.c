/* The verify and repair jobs. Both check the indexes, look for unrouted documents and run an audit.
 * Repair also puts right what it finds. */
#include "admin/last_run.h"
#include "admin/set_aside.h"
#include "admin/sizes.h"
#include "admin/verify/audit.h"
#include "admin/verify/repair.h"
#include "catalog/encryption.h"
#include "catalog/inventory.h"
#include "catalog/ownership.h"
#include "catalog/periods.h"
#include "catalog/unknown.h"
#include "catalog/view.h"
#include "server/commands.h"

typedef struct {
    const job_t *job;
    repair_t *repair; /* NULL for verify. */

    int64_t missing_indexes;
    int64_t surplus_indexes;
    int64_t unrecorded; /* Collections with documents that readers skip, for lack of a period. */
    int64_t unrouted;
    audit_result_t audit;
} inspection_t;

static status_t check_collection(inspection_t *inspection, const destination_t *destination)
{
    call_t *call = inspection->job->call;
    index_difference_t difference;
    TRY(conform_compare(call, destination, &(conform_t){0}, &difference));
    inspection->missing_indexes +=
        bson_count_keys(difference.missing) + bson_count_keys(difference.changed);
    inspection->surplus_indexes += bson_count_keys(difference.surplus);

    return STATUS_OK;
}

static status_t check_schema(inspection_t *inspection)
{
    call_t *call = inspection->job->call;
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        const partitions_t existing = inventory_select(call, table, &names).partitions;
        VEC_EACH (i, existing) {
            const arena_t mark = call->arena;
            const destination_t destination = destination_of(call, table, existing.items[i]);
            TRY(job_progress(inspection->job, "checking indexes", (int64_t)i,
                             (int64_t)existing.count));
            TRY(check_collection(inspection, &destination));
            arena_rewind(&call->arena, &mark);
        }
    }
    return STATUS_OK;
}

static status_t specify_audit(const inspection_t *inspection, audit_spec_t *spec)
{
    const job_t *job = inspection->job;
    const layout_t *layout = catalog_layout(job->call);
    *spec = (audit_spec_t){.job = job,
                           .log = layout_log(layout),
                           .copies = layout_tables_from(&job->call->arena, layout, 1)};
    if (inspection->repair) {
        spec->repair = repair_faults;
        spec->repair_context = inspection->repair;
    }
    if (!doc_has(job->opts, "since")) {
        return STATUS_OK;
    }
    if (!layout->time_field) {
        return status_refusal(job->call, APPSHARD_ERROR_REFUSED,
                              "\"since\" needs a time_field in [collection %s]", layout->section);
    }
    spec->time_field = layout->time_field;
    spec->since = doc_value(job->opts, "since").value.v_datetime;
    return STATUS_OK;
}

/* Returns the number of faults that are still there at the end of the job. */
static int64_t count_remaining(const inspection_t *inspection)
{
    const fault_tally_t *faults = &inspection->audit.faults;
    if (inspection->repair) {
        return inspection->repair->unmoved + fault_tally_unrepairable(faults);
    }
    int64_t remaining = inspection->unrouted + inspection->missing_indexes +
                        inspection->surplus_indexes + inspection->unrecorded;
    for (fault_kind_t kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        remaining += faults->counts[kind];
    }
    return remaining;
}

static void report_findings(const inspection_t *inspection)
{
    const audit_result_t *audit = &inspection->audit;
    bson_t *found = arena_doc(&inspection->job->call->arena);
    for (fault_kind_t kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        doc_append_count(found, FAULT_WORDS[kind], audit->faults.counts[kind]);
    }
    doc_append_count(found, "unplaced_documents", inspection->unrouted);
    doc_append_count(found, "missing_indexes", inspection->missing_indexes);
    doc_append_count(found, "surplus_indexes", inspection->surplus_indexes);
    doc_append_count(found, "unrecorded_collections", inspection->unrecorded);

    bson_t *report = inspection->job->report;
    doc_append_count(report, "documents", audit->scanned.documents);
    doc_append_count(report, "rows", audit->scanned.rows);
    BSON_APPEND_DOCUMENT(report, "found", found);
    BSON_APPEND_ARRAY(report, "examples", audit->faults.examples.doc);
    BSON_APPEND_BOOL(report, "clean", count_remaining(inspection) == 0);
}

static status_t inspect_schema(inspection_t *inspection)
{
    const job_t *job = inspection->job;
    if (!record_exists(catalog_record(job->call)) || catalog_is_plain(job->call)) {
        return STATUS_OK;
    }
    destination_refs_t unknown = {0};
    TRY(unknown_list(job->call, &unknown));
    inspection->unrecorded = (int64_t)unknown.count;
    if (inspection->repair) {
        TRY(periods_settle_emptied(job->call));
        TRY(unknown.count > 0 ? unknown_set_aside(job->call, PERIOD_NONE, NULL) : STATUS_OK);
    }
    TRY(check_schema(inspection));
    return inspection->repair ? job_make_tables(job, &(table_work_t){0}) : STATUS_OK;
}

static status_t inspect(const job_t *job, repair_t *repair)
{
    call_t *call = job->call;
    inspection_t inspection = {.job = job, .repair = repair};
    audit_spec_t spec;
    TRY(encryption_check_job(call));
    TRY(catalog_refresh(call));
    TRY(repair ? ownership_check_all(call) : STATUS_OK);
    TRY(specify_audit(&inspection, &spec));
    TRY(inspect_schema(&inspection));
    TRY(sizes_count_unrouted(call, &inspection.unrouted));
    if (repair) {
        TRY(set_aside_finish_all(call, doc_flag(job->opts, "takeBack")));
    }
    if (repair && inspection.unrouted > 0) {
        TRY(repair_unrouted(repair));
    }
    TRY(audit_run(&spec, &inspection.audit));
    report_findings(&inspection);
    if (repair) {
        TRY(view_sync(call));
    }
    return last_run_note(call, "verify", doc_only(&call->arena, job->report, NAMES("clean")));
}

static status_t verify_job(const job_t *job)
{
    return inspect(job, NULL);
}

static status_t repair_job(const job_t *job)
{
    repair_t repair = {.job = job};
    return inspect(job, &repair);
}

bool appshard_admin_verify(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_JOB, verify_job, NAMES("since")};
    return job_run(&spec, collection, opts, progress, reply, error);
}

bool appshard_admin_repair(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_WRITE, repair_job, NAMES("since", "rate", "takeBack")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
