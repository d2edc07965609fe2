#include "catalog/periods.h"

#include "base/clock.h"
#include "catalog/access.h"
#include "catalog/inventory.h"
#include "catalog/unknown.h"
#include "catalog/view.h"

enum { DROP_WAIT_SECONDS = 5, DROP_POLL_MILLISECONDS = 20 };

/* ---- Putting periods in use ---- */

status_t periods_check_not_leaving(call_t *call, period_unit_t unit, int32_t period,
                                   bool *has_waited)
{
    if (!record_is_leaving(catalog_record(call), unit, period)) {
        return STATUS_OK;
    }
    const int64_t deadline = clock_after_seconds(DROP_WAIT_SECONDS);
    for (bool waits = !*has_waited; waits;) {
        TRY(catalog_refresh(call));
        if (!record_is_leaving(catalog_record(call), unit, period)) {
            return STATUS_OK;
        }
        waits = !catalog_record(call)->is_left_to_next_purge && !clock_passed(deadline);
        clock_sleep_milliseconds(waits ? DROP_POLL_MILLISECONDS : 0);
    }
    *has_waited = true;
    char label[PERIOD_LABEL_BYTES];
    period_label(unit, period, label);
    return status_refusal(
        call, APPSHARD_ERROR_KEY,
        "the period %s of %s has expired, and a purge is yet to drop it; mend the "
        "date, or run \"appshard purge\"",
        label, call_logical_namespace(call));
}

status_t periods_check_none_leaving(call_t *call, const char *what)
{
    if (!record_has_leaving(catalog_record(call))) {
        return STATUS_OK;
    }
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "a purge of %s has expired periods yet to drop; let it finish, or run "
                          "\"appshard purge\" again, before %s",
                          call_logical_namespace(call), what);
}

static status_t add_if(call_t *call, const bson_t *condition, const table_t *table,
                       const partitions_t *partitions)
{
    arena_t *arena = &call->arena;
    const period_unit_t unit = table->period;
    periods_t periods = {0};
    bool has_waited = false;
    VEC_EACH (i, *partitions) {
        const int32_t period = partitions->items[i].period;
        if (!catalog_has_period(call, table, period) &&
            (periods.count == 0 || periods.items[periods.count - 1] != period)) {
            TRY(periods_check_not_leaving(call, unit, period, &has_waited));
            VEC_PUSH(arena, periods, period);
        }
    }
    if (periods.count == 0) {
        return STATUS_OK;
    }
    /* A migration records the periods of collections that it has filled or checked itself. */
    TRY(access_changes_layout(call->kind) ? STATUS_OK : unknown_set_aside(call, unit, &periods));
    TRY(view_prepare_periods(call, unit, &periods));
    const bson_t *labels = record_period_labels(arena, unit, &periods);
    const bson_t *none_is_leaving =
        DOC(arena, BCON_UTF8(record_periods_path(arena, "leaving", unit)), "{", "$nin",
            BCON_ARRAY(labels), "}");
    const bson_t *update =
        DOC(arena, "$addToSet", "{", BCON_UTF8(record_periods_path(arena, "periods", unit)), "{",
            "$each", BCON_ARRAY(labels), "}", "}");
    TRY(record_update_if(call, filter_and(arena, condition, none_is_leaving), update,
                         "was dropped or purged during the call; call again"));
    return view_sync(call);
}

status_t periods_add(call_t *call, const table_t *table, const partitions_t *partitions)
{
    return add_if(call, NULL, table, partitions);
}

status_t periods_add_if_none_other(call_t *call, const table_t *table,
                                   const partitions_t *partitions)
{
    const bson_t *unchanged =
        doc_only(&call->arena, catalog_record(call)->stored, NAMES("periods"));
    const catalog_t *read = call->catalog;
    const status_t status = add_if(call, unchanged, table, partitions);
    record_t present;
    TRY(status_is(status, FAILURE_REFUSED) ? catalog_read_record(call, &present) : status);
    /* A refusal that the same record would cause again is no lost race. */
    if (status && !(present.stored && bson_equal(present.stored, read->record.stored))) {
        return status_with_kind(call, status, FAILURE_OVERTAKEN);
    }
    return status;
}

status_t periods_add_if_idle(call_t *call, const table_t *table, int32_t period)
{
    const bson_t *is_idle = DOC(&call->arena, "busy", BCON_NULL, "reshard", BCON_NULL);
    return add_if(call, is_idle, table, &(partitions_t){&(partition_t){.period = period}, 1, 1});
}

/* ---- Taking them out ---- */

/* Returns the operand of an update operator, for one list of the record. `modifier` may be NULL. */
static const bson_t *operand_for(arena_t *arena, const char *list, const char *modifier,
                                 const period_lists_t *periods)
{
    bson_t *operand = arena_doc(arena);
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        const char *path = record_periods_path(arena, list, unit);
        const bson_t *labels = record_period_labels(arena, unit, &periods->of_unit[unit]);
        if (modifier) {
            BSON_APPEND_DOCUMENT(operand, path,
                                 DOC(arena, BCON_UTF8(modifier), BCON_ARRAY(labels)));
        } else {
            BSON_APPEND_ARRAY(operand, path, labels);
        }
    }
    return operand;
}

/* The new revision makes writers record a period again. No index changes, so the digests' revision
 * rises in step, and they stay as valid or as void as they were. */
static bson_t *removal_from_use(arena_t *arena, const period_lists_t *periods)
{
    return DOC(arena, "$pullAll", BCON_DOCUMENT(operand_for(arena, "periods", NULL, periods)),
               "$inc", "{", "revision", BCON_INT64(1), "provisioned.revision", BCON_INT64(1), "}");
}

status_t periods_take_out(call_t *call, const period_lists_t *expired)
{
    arena_t *arena = &call->arena;
    bson_t *update = removal_from_use(arena, expired);
    BCON_APPEND(update, "$set", BCON_DOCUMENT(operand_for(arena, "leaving", NULL, expired)),
                "$unset", "{", "leaving.left", "", "}");
    const bson_t *is_idle = DOC(arena, "busy", BCON_NULL, "reshard", BCON_NULL, "tables",
                                BCON_ARRAY(catalog_record(call)->tables));
    TRY(record_update_if(call, is_idle, update,
                         "is being resharded, renamed or dropped; purge it afterwards"));
    return view_sync(call);
}

status_t periods_leave_to_next_purge(call_t *call)
{
    const bson_t *is_leaving = DOC(&call->arena, "leaving", "{", "$exists", BCON_BOOL(true), "}");
    const bson_t *update = DOC(&call->arena, "$set", "{", "leaving.left", BCON_BOOL(true), "}");
    /* Another purge may have dropped them. */
    return status_tolerate_kind(record_update_if(call, is_leaving, update, DROPPED_MEANWHILE),
                                FAILURE_REFUSED);
}

status_t periods_note_emptied(call_t *call, const period_lists_t *dropped, bool ends_leaving)
{
    bson_t *update = removal_from_use(&call->arena, dropped);
    BSON_APPEND_DOCUMENT(update, "$addToSet",
                         operand_for(&call->arena, "emptied", "$each", dropped));
    if (ends_leaving) {
        BCON_APPEND(update, "$unset", "{", "leaving", "", "}");
    }
    return record_update(call, update);
}

/* A late writer makes its collection and then reads the record, while a purge changes the record
 * and then lists the collections. So one of them sees the other, and no period with documents is
 * missing from the record. */
status_t periods_settle_emptied(call_t *call)
{
    const record_t *record = catalog_record(call);
    period_lists_t emptied = {0};
    size_t count = 0;
    for (period_unit_t unit = PERIOD_HOUR; unit <= PERIOD_MONTH; unit++) {
        emptied.of_unit[unit] = record->emptied[unit];
        count += record->emptied[unit].count;
    }
    if (count == 0) {
        return STATUS_OK;
    }
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        const table_t *table = &layout->tables.items[t];
        const partitions_t existing = inventory_select(call, table, &names).partitions;
        partitions_t made_again = {0};
        VEC_EACH (i, existing) {
            if (periods_contain(&emptied.of_unit[table->period], existing.items[i].period)) {
                VEC_PUSH(&call->arena, made_again, existing.items[i]);
            }
        }
        TRY(periods_add(call, table, &made_again));
    }
    return record_update(call,
                         DOC(&call->arena, "$pullAll",
                             BCON_DOCUMENT(operand_for(&call->arena, "emptied", NULL, &emptied))));
}
