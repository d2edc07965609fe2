#include "admin/reshard/adopt.h"

#include "admin/reshard/adopt_checks.h"
#include "admin/reshard/adopt_source.h"
#include "admin/reshard/plan.h"
#include "admin/reshard/state.h"
#include "catalog/inventory.h"
#include "catalog/periods.h"

status_t adopt_plan(migration_t *migration, schema_t *schema)
{
    call_t *call = migration->call;
    layout_t source;
    TRY(adopt_find_source(call, &source, schema));
    migration->is_locked_throughout = !source.is_plain;
    migration_plan_new(migration, &source);
    return STATUS_OK;
}

status_t adopt_check_documents(const migration_t *migration, blockers_t *blockers, bool *found_rows)
{
    const job_t *job = migration->job;
    int64_t present_rows = 0;
    TRY(blockers_note(blockers, adopt_check_present_rows(migration, &present_rows)));
    *found_rows = present_rows > 0;
    TRY(blockers_note(blockers, adopt_check_arrays(migration)));
    /* Moving documents needs the record, so a run that moves them checks their placement later. */
    if (job->is_dry_run || !doc_flag(job->opts, "move")) {
        TRY(blockers_note(blockers, adopt_check_placement(migration, job, false)));
    }
    return STATUS_OK;
}

static status_t heartbeat_hook(void *migration)
{
    return state_heartbeat_if_due(migration);
}

status_t adopt_settle_split_log(migration_t *migration, bool is_resumed)
{
    /* Readers know a log's periods only from the record, which starts without any. */
    collection_set_t existing;
    TRY(inventory_of_table(migration->call, migration->log, &existing));
    TRY(periods_add(migration->call, migration->log, &existing.partitions));
    /* A resumed run may have begun with `move`, and so may not have checked the placement yet. */
    const bool moves = doc_flag(migration->job->opts, "move");
    if (moves || is_resumed) {
        const job_t job = job_with_hook(migration->job, heartbeat_hook, migration);
        TRY(adopt_check_placement(migration, &job, moves));
    }
    return STATUS_OK;
}
