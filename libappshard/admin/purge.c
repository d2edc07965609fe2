/* The purge job, which removes the documents that are older than `retain`.
 *
 * A table with periods loses whole collections. A log without periods loses its documents in
 * batches. Either way a row goes before its document, or in one transaction with it, so a purge
 * that is killed leaves no row without a document.
 *
 * As the one job that runs regularly, it also looks after the periods that are still to come. */
#include "admin/far_periods.h"
#include "admin/last_run.h"
#include "admin/purge_batches.h"
#include "admin/purge_periods.h"
#include "admin/retired.h"
#include "admin/set_aside.h"
#include "catalog/cache.h"
#include "catalog/encryption.h"
#include "catalog/inventory.h"
#include "catalog/ownership.h"
#include "catalog/view.h"
#include "ddl/make_tables.h"

/* A purge makes at most so many periods ahead, which serves a nightly purge of hours. */
enum { MAX_PERIODS_AHEAD = 24 };

/* The periods that expire now show how long ago the last purge ran, and the next is taken to be as
 * far off. Only those just before the cutoff count, because older ones come from stray dates. */
static status_t choose_ahead(const purge_t *purge, coming_t *ahead)
{
    *ahead =
        (coming_t){{[PERIOD_HOUR] = 2, [PERIOD_DAY] = 2, [PERIOD_WEEK] = 2, [PERIOD_MONTH] = 2}};
    VEC_EACH (t, purge->layout->tables) {
        const table_t *table = &purge->layout->tables.items[t];
        if (table->period == PERIOD_NONE) {
            continue;
        }
        collection_set_t affected;
        TRY(expiry_list_affected(purge, table, &affected));
        uint32_t expiring = 0; /* A bit for each period, counted back from the cutoff. */
        VEC_EACH (i, affected.partitions) {
            const int32_t age =
                period_of(table->period, purge->cutoff) - affected.partitions.items[i].period;
            if (age <= MAX_PERIODS_AHEAD) {
                expiring |= UINT32_C(1) << (uint32_t)age;
            }
        }
        int32_t *count = &ahead->periods[table->period];
        *count = BSON_MAX(*count, 1 + __builtin_popcount(expiring));
    }
    return STATUS_OK;
}

/* Writers make what they need themselves, so a lack of open files does not fail the purge. */
static status_t make_ahead(const purge_t *purge, coming_t ahead)
{
    table_work_t made = {.coming = ahead, .scope = CHECK_ONLY_COMING};
    const status_t status = job_make_tables(purge->job, &made);
    doc_append_count(purge->job->report, "created", made.created);
    if (!status_is_ours(status) || status->error.code != APPSHARD_ERROR_LIMIT) {
        return status;
    }
    mongoc_log(MONGOC_LOG_LEVEL_WARNING, "appshard", "not all coming periods of %s were made: %s",
               call_logical_namespace(purge->call), status_reason(status));
    return STATUS_OK;
}

static status_t purge_by_period(purge_t *purge)
{
    coming_t ahead;
    TRY(choose_ahead(purge, &ahead));
    TRY(purge_expired_periods(purge));
    if (!purge->job->is_dry_run) {

        TRY(make_ahead(purge, ahead));
    }
    return far_periods_remove_empty(purge, ahead);
}

static status_t remove_expired(purge_t *purge)
{
    TRY(expiry_count(purge));
    if (purge->job->is_dry_run) {
        purge->documents = purge->expected;
    }
    if (layout_longest_period(purge->layout) != PERIOD_NONE) {
        return purge_by_period(purge);
    }
    if (purge->job->is_dry_run) {
        return STATUS_OK;
    }
    return purge_delete_from_log(purge);
}

static status_t purge_collection(purge_t *purge)
{
    TRY(expiry_choose_cutoff(purge));
    if (!record_exists(catalog_record(purge->call)) || catalog_is_plain(purge->call)) {
        return STATUS_OK;
    }
    if (purge->job->is_dry_run) {
        return remove_expired(purge);
    }
    if (layout_longest_period(purge->layout) != PERIOD_NONE) {
        TRY(job_check_not_resharding(purge->job, "a purge by period"));
    }
    /* A document that cannot be put back must not keep the expired ones from going. */
    const status_t put_back = set_aside_finish_all(purge->call, false);
    TRY(remove_expired(purge));
    TRY(view_sync(purge->call));
    TRY(put_back);
    return last_run_note(purge->call, "purge", NULL);
}

/* shard.ini may be ahead of the stored layout, whose periods then go by another time. */
static status_t check_retention(const purge_t *purge)
{
    const layout_t *layout = purge->layout;
    if (layout->retain_seconds == 0) {
        return status_refusal(
            purge->call, APPSHARD_ERROR_REFUSED,
            "[collection %s] keeps its documents for ever; give it time_field and retain",
            layout->section);
    }
    VEC_EACH (t, layout->tables) {
        const char *field = layout->tables.items[t].time_field;
        if (field && strcmp(field, layout->time_field) != 0) {
            return status_refusal(
                purge->call, APPSHARD_ERROR_LAYOUT,
                "the stored periods of %s go by \"%s\", and time_field is \"%s\"; run "
                "\"appshard reshard\" before a purge",
                call_logical_namespace(purge->call), field, layout->time_field);
        }
    }
    return STATUS_OK;
}

/* After an unsplit, a purge has only the retired collections left to look after. */
static status_t check_has_work(call_t *call)
{
    strings_t names = {0};
    TRY(catalog_is_plain(call) ? inventory_names(call, &names) : STATUS_OK);
    return inventory_leftovers(call, &names, true).count > 0
               ? STATUS_OK
               : catalog_check_adopted(call, "a purge");
}

static status_t purge_job(const job_t *job)
{
    call_t *call = job->call;
    TRY(encryption_check_job(call));
    TRY(catalog_refresh(call));
    TRY(check_has_work(call));
    TRY(ownership_check_all(call));
    purge_t purge = {.job = job, .call = call, .layout = catalog_layout(call)};
    layout_t with_retention = *purge.layout;
    if (catalog_is_plain(call)) {
        BSON_APPEND_BOOL(job->report, "plain", true);

        with_retention.retain_seconds = call->target.state->configured->retain_seconds;
        purge.layout = &with_retention;
    }
    TRY(check_retention(&purge));
    const status_t status = purge_collection(&purge);
    doc_append_count(job->report, "documents", purge.documents);
    doc_append_count(job->report, "collections", purge.collections);
    TRY(status);
    const retired_search_t search = {
        .filter = purge.expired, .field = purge.layout->time_field, .deletes = !job->is_dry_run};
    return retired_search(job, &search, "retired_holding", "retired_documents");
}

bool appshard_admin_purge(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error)
{
    const job_spec_t spec = {CALL_WRITE, purge_job, NAMES("dryRun", "rate", "wait")};
    return job_run(&spec, collection, opts, progress, reply, error);
}
