#include "admin/oldest.h"

#include "admin/sizes.h"
#include "base/clock.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "plan/schema.h"
#include "server/commands.h"
#include "server/driver_quirks.h"

enum { MAX_SCANNED_DOCUMENTS = 100000 };

typedef struct {
    int64_t at; /* It is INT64_MAX until a document is found. */
    bool is_exact;
} oldest_t;

static status_t has_time_index(call_t *call, const char *collection, bool *has_index)
{
    arena_t *arena = &call->arena;
    const bson_t *indexes = NULL;
    const status_t listed = server_list_indexes(call, collection, &indexes);
    TRY(status_tolerate(listed, SERVER_NAMESPACE_NOT_FOUND));
    *has_index = false;
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        const char *first_field = doc_first_key(doc_child(arena, index, "key"));
        *has_index |= strcmp(first_field, catalog_layout(call)->time_field) == 0 &&
                      index_is_complete(arena, index) && !doc_flag(index, "hidden");
    }
    return STATUS_OK;
}

static status_t take_oldest_of(call_t *call, const char *collection, oldest_t *oldest)
{
    const arena_t mark = call->arena;
    const char *path = catalog_layout(call)->time_field;
    const bson_t *is_dated = quirk_scannable(
        call, collection, DOC(&call->arena, BCON_UTF8(path), "{", "$type", "date", "}"));
    const bson_t *command =
        DOC(&call->arena, "find", BCON_UTF8(collection), "filter", BCON_DOCUMENT(is_dated), "sort",
            "{", BCON_UTF8(path), BCON_INT32(1), "}", "limit", BCON_INT32(1));
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    const bson_value_t time =
        doc_value(doc_child(&call->arena, reply, "cursor.firstBatch.0"), path);
    if (time.value_type == BSON_TYPE_DATE_TIME && time.value.v_datetime < oldest->at) {
        *oldest = (oldest_t){.at = time.value.v_datetime, .is_exact = true};
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

static status_t search_period(call_t *call, const collection_set_t *log, int32_t period,
                              oldest_t *oldest)
{
    strings_t names = {0};
    VEC_EACH (i, log->names) {
        if (log->partitions.items[i].period == period) {
            VEC_PUSH(&call->arena, names, log->names.items[i]);
        }
    }
    int64_t documents;
    TRY(sizes_count_checking_zero(call, &names, &documents));
    if (names.count == 0 || documents == 0) {
        return STATUS_OK;
    }
    bool is_cheap = documents <= MAX_SCANNED_DOCUMENTS;
    if (!is_cheap) {
        TRY(has_time_index(call, names.items[0], &is_cheap));
    }
    for (size_t i = 0; is_cheap && i < names.count; i++) {
        TRY(take_oldest_of(call, names.items[i], oldest));
    }
    if (!is_cheap && log->table->period != PERIOD_NONE) {
        oldest->at = period_start(log->table->period, period);
    }
    return STATUS_OK;
}

status_t oldest_report(call_t *call, bson_t *report)
{
    if (!catalog_layout(call)->time_field) {
        return STATUS_OK;
    }
    collection_set_t log;
    TRY(inventory_of_table(call, catalog_log(call), &log));
    oldest_t oldest = {.at = INT64_MAX};
    if (log.table->period == PERIOD_NONE) {
        TRY(search_period(call, &log, 0, &oldest));
    }
    const periods_t *periods = catalog_periods(call, log.table);
    for (size_t i = 0; i < periods->count && oldest.at == INT64_MAX; i++) {
        if (periods->items[i] != PERIOD_UNDATED) {
            TRY(search_period(call, &log, periods->items[i], &oldest));
        }
    }
    if (oldest.at != INT64_MAX) {
        const int64_t age = clock_wall_milliseconds() / 1000 - oldest.at / 1000;
        BCON_APPEND(report, "oldest", "{", "at", BCON_DATE_TIME(oldest.at), "age_seconds",
                    BCON_INT64(age), "exact", BCON_BOOL(oldest.is_exact), "}");
    }
    return STATUS_OK;
}
