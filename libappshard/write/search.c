#include "write/search.h"

#include "catalog/inventory.h"
#include "plan/cover.h"
#include "read/collect.h"
#include "read/resolve.h"
#include "server/commands.h"
#include "server/transaction.h"
#include "write/guard.h"
#include "write/statement.h"

static const bson_t *match_projection(call_t *call, const modification_t *modification)
{
    bson_t *projection = partition_key_projection(&call->arena, catalog_layout(call));
    BSON_APPEND_DOCUMENT(projection, GUARD_FIELD, modification->guard);
    if (operation_is_multi(modification->op)) {
        BSON_APPEND_DOCUMENT(projection, SIZE_FIELD,
                             footprint_expression(&call->arena, &call->catalog->footprint));
    }
    return projection;
}

/* The collections to read are named from the record or from a listing. That must come after the
 * transaction has taken its snapshot, or a document could just have moved to a new one. */
static status_t take_snapshot(call_t *call)
{
    if (!call->own_transaction || transaction_has_begun(call)) {
        return STATUS_OK;
    }
    return run_read_command(
        call, DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter", "{", "_id", BCON_NULL, "}"),
        NULL);
}

static status_t open_find(call_t *call, const modification_t *modification, const bson_t *condition,
                          bson_t *opts, stream_t **stream)
{
    const read_plan_t *plan = &modification->search;
    const bool lists_collections = operation_is_multi(modification->op) &&
                                   plan->access == ACCESS_DIRECT && !plan->pruned.keyed;
    const bool may_reach_new_period =
        plan->table->period != PERIOD_NONE &&
        !pruned_within_periods(&plan->pruned, catalog_periods(call, plan->table));
    if (may_reach_new_period || (lists_collections && table_is_partitioned(plan->table))) {
        TRY(take_snapshot(call));
    }
    bson_concat(opts, modification->read_opts);
    doc_append_only(opts, modification->op->opts, NAMES("hint"));
    const operation_t find = {.kind = OP_FIND, .filter = modification->op->filter, .opts = opts};
    collection_set_t collections;
    TRY(resolve_collections(call, &find, plan, &collections));
    TRY(lists_collections ? inventory_narrow_if_wide(call, &collections) : STATUS_OK);
    if (condition) {
        collections.filter = filter_and(&call->arena, collections.filter, condition);
    }
    read_request_t request;
    TRY(route_request(call, &find, &collections, REQUEST_TAGGED, &request));
    *stream = stream_open(call, &request, NULL);
    return STATUS_OK;
}

status_t search_open(call_t *call, const modification_t *modification, const bson_t *condition,
                     stream_t **stream)
{
    bson_t *opts =
        DOC(&call->arena, "projection", BCON_DOCUMENT(match_projection(call, modification)));
    doc_append_only(opts, modification->op->opts, NAMES("sort"));
    if (operation_is_multi(modification->op)) {
        BSON_APPEND_INT32(opts, "batchSize", INT16_MAX);
    } else {
        BSON_APPEND_INT32(opts, "limit", 1);
    }
    return open_find(call, modification, condition, opts, stream);
}

static status_t read_first(call_t *call, const modification_t *modification, const bson_t **doc)
{
    stream_t *stream;
    TRY(search_open(call, modification, NULL, &stream));
    return stream_next(stream, doc);
}

status_t search_one(call_t *call, const modification_t *modification, bool by_row,
                    id_lookup_t *match)
{
    modification_t reader = *modification;
    reader.search.access = by_row ? ACCESS_COVERED : reader.search.access;
    const shortcut_t shortcut = read_plan_shortcut(&call->arena, &reader.search, reader.op,
                                                   catalog_periods(call, reader.search.table));
    const bson_t *doc = NULL;
    if (shortcut.enough > 0) {
        modification_t first = reader;
        first.search = shortcut.plan;
        TRY(read_first(call, &first, &doc));
    }
    TRY(doc ? STATUS_OK : read_first(call, &reader, &doc));
    *match = (id_lookup_t){doc_value(doc, "_id"), doc_string(doc, SOURCE_FIELD), doc};
    if (doc && by_row) {
        const table_t *log = catalog_log(call);
        partition_t partition = first_partition(log);
        (void)place_stored(log, doc, &partition, NULL);
        match->collection = catalog_partition_name(call, log, partition);
    }
    return STATUS_OK;
}

status_t search_listed(call_t *call, const modification_t *modification, const id_lookups_t *listed)
{
    /* A filter that matches at random has chosen the documents already. */
    const bson_t *filter = modification->op->filter;
    const lookup_query_t query = {.table = catalog_log(call),
                                  .condition = filter_is_random(filter) ? NULL : filter,
                                  .projection = match_projection(call, modification),
                                  .opts = modification->read_opts};
    return lookup_anywhere(call, &query, listed);
}

status_t search_confirm_miss(call_t *call, const modification_t *modification)
{
    const arena_t mark = call->arena;
    bson_t *opts =
        DOC(&call->arena, "projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(1));
    stream_t *stream;
    const bson_t *doc;
    TRY(open_find(call, modification, NULL, opts, &stream));
    TRY(stream_next(stream, &doc));
    arena_rewind(&call->arena, &mark);
    return doc ? status_overtaken(call) : STATUS_OK;
}

/* Unlike a condition on the field, an expression compares ids of all types. */
static const bson_t *and_id_is(arena_t *arena, const bson_t *filter, const char *comparison,
                               const bson_value_t *id)
{
    if (id->value_type == BSON_TYPE_EOD) {
        return filter;
    }
    bson_t *literal = arena_doc(arena);
    BSON_APPEND_VALUE(literal, "$literal", id);
    return filter_and(arena, filter,
                      DOC(arena, "$expr", "{", BCON_UTF8(comparison), "[", "$_id",
                          BCON_DOCUMENT(literal), "]", "}"));
}

status_t search_next_slice(call_t *call, const modification_t *modification, size_t documents,
                           bson_value_t *after, const bson_t **condition)
{
    arena_t *arena = &call->arena;
    const bson_t *rest = and_id_is(arena, arena_doc(arena), "$gt", after);
    collection_set_t collections;
    TRY(route_table(call, catalog_log(call), rest, &collections));
    bson_t *opts =
        DOC(arena, "projection", "{", "_id", BCON_INT32(1), "}", "sort", "{", "_id", BCON_INT32(1),
            "}", "skip", BCON_INT64((int64_t)documents - 1), "limit", BCON_INT32(1));
    doc_append_only(opts, modification->read_opts, NAMES("collation"));
    docs_t last = {0};
    TRY(collect_docs(call, &collections, opts, REQUEST_PLAIN, &last));
    *after = doc_value(last.count > 0 ? last.items[0] : NULL, "_id");
    *condition = and_id_is(arena, rest, "$lte", after);
    return STATUS_OK;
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
                                   .destination = destination_of(call, log, first_partition(log)),
                                   .filter = filter,
                                   .upsert = doc_flag(modification->op->opts, "upsert")};
    const bson_t *explain =
        DOC(&call->arena, "explain",
            BCON_DOCUMENT(statement_command(call, &statement, modification->command_opts)),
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
    /* mongos may say so while another writer is making the database. */
    if (status_has_code(status, SERVER_NAMESPACE_NOT_FOUND)) {
        return status_with_kind(call, status, FAILURE_COLLECTION_LOST);
    }
    if (!would_be_write_error(status)) {
        return status;
    }
    /* The update may be wrong as well as the filter, and the server decides which one it names. */
    TRY(search_validate_statement(call, modification));
    return status_as_write_error(call, status);
}
