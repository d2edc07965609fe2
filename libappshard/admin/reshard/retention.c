#include "admin/reshard/retention.h"

#include "catalog/cache.h"
#include "server/commands.h"

#define INDEX_NAME "retention"

static bool is_wanted(const job_t *job)
{
    return job->call->target.state->configured->retain_seconds > 0 &&
           !doc_flag(job->opts, "endRetention");
}

/* Sets `index` to NULL if the program has a TTL index already. Two indexes cannot have one key, so
 * the new one takes the direction that is free. */
static status_t choose_index(call_t *call, const bson_t *indexes, const bson_t **index)
{
    arena_t *arena = &call->arena;
    const layout_t *configured = call->target.state->configured;
    bool is_taken[2] = {false, false};
    bool is_possible =
        configured->retain_seconds <= INT32_MAX && strcmp(configured->time_field, "_id") != 0;
    *index = NULL;
    DOC_EACH (element, indexes) {
        const bson_t *present = iter_doc(arena, &element);
        const bson_t *key = doc_child(arena, present, "key");
        bson_iter_t direction = doc_iter(key);
        if (bson_count_keys(key) == 1 && bson_iter_next(&direction) &&
            iter_is(&direction, configured->time_field)) {
            if (doc_has(present, "expireAfterSeconds") &&
                !doc_has(present, "partialFilterExpression")) {
                return STATUS_OK;
            }
            is_taken[bson_iter_as_double(&direction) < 0] = true;
        }
        is_possible &= strcmp(doc_string(present, "name"), INDEX_NAME) != 0;
    }
    if (!is_possible || (is_taken[0] && is_taken[1])) {
        return status_refusal(
            call, APPSHARD_ERROR_REFUSED,
            "no purge looks after a plain collection, and the TTL index \"" INDEX_NAME
            "\" cannot be made on \"%s\"; create one of your own, or give --end-retention",
            configured->time_field);
    }
    *index = DOC(arena, "key", "{", BCON_UTF8(configured->time_field),
                 BCON_INT32(is_taken[0] ? -1 : 1), "}", "name", INDEX_NAME, "expireAfterSeconds",
                 BCON_INT32((int32_t)configured->retain_seconds));
    return STATUS_OK;
}

status_t retention_check(const migration_t *migration)
{
    if (migration->kind != MIGRATION_UNSPLIT || !is_wanted(migration->job)) {
        return STATUS_OK;
    }
    const bson_t *index;
    return choose_index(migration->call, catalog_record(migration->call)->schema.indexes, &index);
}

status_t retention_carry_on(const job_t *job)
{
    call_t *call = job->call;
    if (!is_wanted(job)) {
        return STATUS_OK;
    }
    schema_t schema = catalog_record(call)->schema;
    TRY(catalog_is_plain(call) ? preflight_read_schema(call, call_logical(call), &schema)
                               : STATUS_OK);
    const bson_t *index;
    TRY(choose_index(call, schema.indexes, &index));
    if (!index) {
        return STATUS_OK;
    }
    BSON_APPEND_DOCUMENT(job->report, "ttl_index", index);
    const bson_t *create = DOC(&call->arena, "createIndexes", BCON_UTF8(call_logical(call)),
                               "indexes", "[", BCON_DOCUMENT(index), "]");
    return job->is_dry_run ? STATUS_OK : run_write_command(call, create, NULL);
}
