#include "write/search.h"

#include "read/collect.h"
#include "read/resolve.h"
#include "server/commands.h"
#include "server/retry.h"
#include "write/predict.h"

static status_t open_find(call_t *call, const modification_t *modification, const bson_t *opts,
                          stream_t **stream)
{
    const operation_t find = {.kind = OP_FIND, .filter = modification->op->filter, .opts = opts};
    collection_set_t collections;
    TRY(resolve_collections(call, &find, &modification->search, &collections));
    read_request_t request;
    TRY(route_request(call, &find, &collections, REQUEST_TAGGED, &request));
    *stream = stream_open(call, &request, NULL);
    return STATUS_OK;
}

static const bson_t *search_options(call_t *call, const modification_t *modification)
{
    const operation_t *op = modification->op;
    const bool is_multi = operation_is_multi(op);
    const bool needs_sizes = is_multi && modification->plan.atomicity == ATOMICITY_OWN_TRANSACTION;
    bson_t *opts = guarded_update_find_options(call, modification, needs_sizes);
    doc_append_only(opts, op->opts, NAMES("hint", "sort"));
    if (!is_multi) {
        BSON_APPEND_INT32(opts, "limit", 1);
    }
    return opts;
}

status_t search_open(call_t *call, const modification_t *modification, stream_t **stream)
{
    return open_find(call, modification, search_options(call, modification), stream);
}

status_t search_by_row(call_t *call, const modification_t *modification, const bson_t **doc)
{
    modification_t on_rows = *modification;
    on_rows.search.access = ACCESS_COVERED;
    stream_t *stream;
    TRY(search_open(call, &on_rows, &stream));
    const bson_t *row;
    TRY(stream_next(stream, &row));
    *doc = NULL;
    if (!row) {
        return STATUS_OK;
    }
    const table_t *log = catalog_log(call);
    partition_t partition = first_partition(log);
    (void)place_stored(log, row, &partition, NULL);
    bson_t *match = doc_except(&call->arena, row, NAMES(SOURCE_FIELD));
    BSON_APPEND_UTF8(match, SOURCE_FIELD, catalog_partition_name(call, log, partition));
    *doc = match;
    return STATUS_OK;
}

status_t search_any_match(call_t *call, const modification_t *modification, bool *has_match)
{
    const arena_t mark = call->arena;
    bson_t *opts =
        DOC(&call->arena, "projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(1));
    bson_concat(opts, modification->read_opts);
    doc_append_only(opts, modification->op->opts, NAMES("hint"));
    stream_t *stream;
    const bson_t *doc = NULL;
    status_t status = open_find(call, modification, opts, &stream);
    if (!status) {
        status = stream_next(stream, &doc);
    }
    *has_match = doc != NULL;
    /* A cursor must not outlive the session of the transaction that it was opened in. */
    arena_rewind(&call->arena, &mark);
    return status;
}

status_t search_id(call_t *call, const bson_value_t *id, const char **collection)
{
    arena_t *arena = &call->arena;
    list_t ids = list_new(arena);
    list_add_value(&ids, id);
    collection_set_t collections;
    TRY(route_table(call, catalog_log(call), filter_by_ids(arena, &ids), &collections));
    docs_t docs = {0};
    TRY(collect_docs(call, &collections, DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}"),
                     REQUEST_TAGGED, &docs));
    *collection = docs.count > 0 ? doc_string(docs.items[0], SOURCE_FIELD) : NULL;
    return STATUS_OK;
}

status_t search_check_matches(call_t *call, const modification_t *modification, const docs_t *found)
{
    if (!modification->plan.changes_partition_key) {
        return STATUS_OK;
    }
    return predict_update(call, modification->op, modification->read_opts,
                          doc_string(found->items[0], SOURCE_FIELD), found);
}

/* If the server rejects the filter of a read, it would reject that of the statement too, with a
 * write error. A missing right or the server's own state would fail the whole command instead. */
static bool would_be_write_error(status_t status)
{
    return status_is_rejection(status) && status->reply && !doc_has(status->reply, "errorLabels");
}

static status_t explain_statement(call_t *call, const modification_t *modification,
                                  const bson_t *filter)
{
    const table_t *log = catalog_log(call);
    const statement_t statement = {.op = modification->op,
                                   .command_opts = modification->command_opts,
                                   .collection =
                                       catalog_partition_name(call, log, first_partition(log)),
                                   .filter = filter,
                                   .upsert = doc_flag(modification->op->opts, "upsert")};
    const bson_t *explain =
        DOC(&call->arena, "explain", BCON_DOCUMENT(statement_command(call, &statement)),
            "verbosity", "queryPlanner");
    return run_internal_read(call, call->target.database, explain, NULL);
}

status_t search_validate_statement(call_t *call, const modification_t *modification)
{
    const bson_t *filter = modification->op->filter;
    status_t status = explain_statement(call, modification, filter);
    /* mongos passes an upsert on to a shard only if the filter has an id. Any id will do here. */
    if (status_has_code(status, SERVER_SHARD_KEY_NOT_FOUND)) {
        const bson_t *any_id = DOC(&call->arena, "_id", BCON_INT32(0));
        status = explain_statement(call, modification, filter_and(&call->arena, filter, any_id));
    }
    if (would_be_write_error(status)) {
        return status_as_write_error(call, status);
    }
    return status;
}

status_t search_blame_statement(call_t *call, const modification_t *modification, status_t status)
{
    if (!would_be_write_error(status)) {
        return status;
    }
    /* The update may be wrong as well as the filter, and the server decides which one it names. */
    TRY(search_validate_statement(call, modification));
    return status_as_write_error(call, status);
}

status_t search_conflict_timeout(call_t *call)
{
    return status_refusal(
        call, APPSHARD_ERROR_LIMIT,
        "other writers changed the document first for %d seconds on end; try again",
        RETRY_TIMEOUT_SECONDS);
}
