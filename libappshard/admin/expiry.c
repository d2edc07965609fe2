#include "admin/expiry.h"

#include "base/clock.h"
#include "catalog/inventory.h"
#include "layout/period.h"
#include "server/commands.h"
#include "server/driver_quirks.h"

/* A clock that runs fast would remove documents too early, so the earlier of the client's and the
 * server's counts. With periods the cutoff is the start of one, so that each goes as a whole. */
status_t expiry_choose_cutoff(purge_t *purge)
{
    arena_t *arena = &purge->call->arena;
    TRY(server_now(purge->call, &purge->now));
    purge->now = BSON_MIN(clock_wall_milliseconds(), purge->now);
    purge->cutoff = purge->now - purge->layout->retain_seconds * 1000;
    const period_unit_t unit = layout_longest_period(purge->layout);
    if (unit != PERIOD_NONE) {
        purge->cutoff = period_start(unit, period_of(unit, purge->cutoff));
    }
    BSON_APPEND_DATE_TIME(purge->job->report, "cutoff", purge->cutoff);

    /* `$lt` also matches an array that has an old date in it. An array is no date, so `$expr` keeps
     * such a document. */
    const char *field = purge->layout->time_field;
    const bson_t *is_array = DOC(arena, "$isArray", BCON_UTF8(arena_printf(arena, "$%s", field)));
    purge->expired = DOC(arena, BCON_UTF8(field), "{", "$lt", BCON_DATE_TIME(purge->cutoff), "}",
                         "$expr", "{", "$not", BCON_DOCUMENT(is_array), "}");
    return STATUS_OK;
}

bool expiry_affects(const purge_t *purge, const table_t *table, int32_t period)
{
    if (table->period == PERIOD_NONE) {
        return true;
    }
    return period != PERIOD_UNDATED && period < period_of(table->period, purge->cutoff);
}

status_t expiry_list_affected(const purge_t *purge, const table_t *table,
                              collection_set_t *affected)
{
    collection_set_t existing;
    TRY(inventory_of_table(purge->call, table, &existing));
    *affected = (collection_set_t){.table = table};
    VEC_EACH (i, existing.partitions) {
        if (expiry_affects(purge, table, existing.partitions.items[i].period)) {
            VEC_PUSH(&purge->call->arena, affected->partitions, existing.partitions.items[i]);
            VEC_PUSH(&purge->call->arena, affected->names, existing.names.items[i]);
        }
    }
    return STATUS_OK;
}

static const bson_t *count_filter(const purge_t *purge)
{
    arena_t *arena = &purge->call->arena;
    /* The server answers a count without a filter from its own figures, and reads no document. */
    if (layout_log(purge->layout)->period != PERIOD_NONE) {
        return arena_doc(arena);
    }
    if (purge->job->is_dry_run) {
        return purge->expired;
    }
    /* This count serves only the progress report. Without `$expr` the index alone answers it, which
     * is quick and near enough. */
    return doc_except(arena, purge->expired, NAMES("$expr"));
}

status_t expiry_count(purge_t *purge)
{
    call_t *call = purge->call;
    const bson_t *filter = count_filter(purge);
    collection_set_t affected;
    TRY(expiry_list_affected(purge, layout_log(purge->layout), &affected));
    VEC_EACH (i, affected.names) {
        const bson_t *command =
            DOC(&call->arena, "count", BCON_UTF8(affected.names.items[i]), "query",
                BCON_DOCUMENT(quirk_scannable(call, affected.names.items[i], filter)));
        const bson_t *reply;
        TRY(run_read_command(call, command, &reply));
        purge->expected += doc_int(reply, "n");
    }
    return STATUS_OK;
}
