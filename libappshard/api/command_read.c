#include "api/command_read.h"

#include "api/command_parse.h"
#include "api/open_cursors.h"
#include "catalog/catalog.h"
#include "ddl/collection.h"
#include "plan/explain.h"
#include "read/count_distinct.h"
#include "read/route.h"
#include "read/stream.h"
#include "server/commands.h"
#include "write/statement.h"

enum { LARGEST_REPLY_BYTES = 16 << 20 };

/* While a cursor is open its reply names the physical collection, which is where the driver sends
 * getMore. A program that names the logical one finds it through open_cursors.h. */
static const bson_t *under_logical_name(call_t *call, const bson_t *reply, const char *physical)
{
    arena_t *arena = &call->arena;
    const int64_t id = doc_int(reply, "cursor.id");
    if (!doc_has(reply, "cursor") || !call->target.state) {
        return reply;
    }
    if (id != 0) {
        open_cursors_put(call->target.state, id, physical);
        return reply;
    }
    bson_t *cursor = doc_except(arena, doc_child(arena, reply, "cursor"), NAMES("ns"));
    BSON_APPEND_UTF8(cursor, "ns", call_namespace(call, call->target.name));
    bson_t *renamed = DOC(arena, "cursor", BCON_DOCUMENT(cursor));
    doc_append_except(renamed, reply, NAMES("cursor"));
    return renamed;
}

/* No one cursor on the server holds this result, so it must all go in the first batch. */
static bool answer_whole(call_t *call, const read_request_t *request, const bson_t **reply)
{
    list_t batch = list_new(&call->arena);
    stream_t *stream = stream_open(call, request);
    const bson_t *doc;
    while (stream_next(stream, &doc)) {
        list_add(&batch, doc);
        if (batch.count > 1 && batch.doc->len > LARGEST_REPLY_BYTES) {
            return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                             "this raw find reads its collections one by one, and its result is "
                             "over 16 MB; use find_with_opts, or a limit");
        }
    }
    *reply =
        DOC(&call->arena, "cursor", "{", "firstBatch", BCON_ARRAY(batch.doc), "id", BCON_INT64(0),
            "ns", BCON_UTF8(call_namespace(call, call->target.name)), "}", "ok", BCON_DOUBLE(1));
    return !call_failed(call);
}

bool command_find(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    read_request_t request;
    if (!command_parse_or_fail(call, command, &parsed) ||
        !route_read(call, &parsed.ops.items[0], &request)) {
        return false;
    }
    if (request.strategy == READ_CONCAT || request.strategy == READ_SORT_THEN_FETCH) {
        return answer_whole(call, &request, reply);
    }
    if (request.may_be_index_only) {
        request_read_documents(&call->arena, &request);
    }
    if (request.strategy == READ_PIPELINE && !request_parses(call, &request)) {
        return false;
    }
    const bson_t *physical = request_command(&call->arena, &request);
    const bool writes =
        request.op->kind == OP_AGGREGATE && doc_mentions(request.op->body, NAMES("$out", "$merge"));
    if (!(writes ? run_write_command : run_read_command)(call, physical, reply)) {
        return false;
    }
    *reply = under_logical_name(call, *reply, request.collections.names.items[0]);
    return (doc_has(*reply, "cursor.firstBatch.0") && request_proves_presence(call, &request)) ||
           catalog_confirm(call);
}

bool command_count_distinct(call_t *call, const bson_t *command, const bson_t **reply)
{
    parsed_command_t parsed;
    return command_parse_or_fail(call, command, &parsed) &&
           count_distinct_run(call, &parsed.ops.items[0], reply);
}

/* A cursor that is not known here is left to the server, under the name that was given. */
static const char *collection_of_cursor(call_t *call, int64_t id)
{
    const char *physical = open_cursors_take(&call->arena, call->target.state, id);
    return physical ? physical : call->target.name;
}

static bool kill_cursors(call_t *call, const bson_t *command, const bson_t **reply)
{
    static const char *const LISTS[] = {"cursorsKilled", "cursorsNotFound", "cursorsAlive",
                                        "cursorsUnknown"};
    arena_t *arena = &call->arena;
    docs_t replies = {0};
    DOC_EACH (id, doc_child(arena, command, "cursors")) {
        if (!run_plain_command(call,
                               DOC(arena, "killCursors",
                                   BCON_UTF8(collection_of_cursor(call, bson_iter_as_int64(&id))),
                                   "cursors", "[", BCON_ITER(&id), "]"),
                               reply)) {
            return false;
        }
        VEC_PUSH(arena, replies, *reply);
    }
    if (replies.count == 0) {
        return run_plain_command(call, command, reply);
    }
    bson_t *joined = arena_doc(arena);
    for (size_t i = 0; i < COUNT_OF(LISTS); i++) {
        BSON_APPEND_ARRAY(joined, LISTS[i], docs_concatenate(arena, &replies, LISTS[i]));
    }
    BSON_APPEND_DOUBLE(joined, "ok", 1);
    *reply = joined;
    return true;
}

bool command_follow_cursor(call_t *call, const bson_t *command, const bson_t **reply)
{
    if (!doc_has(command, "getMore")) {
        return kill_cursors(call, command, reply);
    }
    const char *physical = collection_of_cursor(call, doc_int(command, "getMore"));
    bson_t *get_more = doc_except(&call->arena, command, NAMES("collection"));
    BSON_APPEND_UTF8(get_more, "collection", physical);
    if (!run_plain_command(call, get_more, reply)) {
        return false;
    }
    *reply = under_logical_name(call, *reply, physical);
    return true;
}

static bool physical_command(call_t *call, const parsed_command_t *parsed, const read_plan_t *plan,
                             const bson_t **command)
{
    const operation_t *op = &parsed->ops.items[0];
    read_request_t request;
    collection_set_t collections;
    if (op->kind == OP_FIND || op->kind == OP_AGGREGATE) {
        if (!route_read(call, op, &request)) {
            return false;
        }
        *command = request_command(&call->arena, &request);
        return true;
    }
    if (!route_collections(call, op, plan, &collections)) {
        return false;
    }
    const bool upserts = doc_flag(op->opts, "upsert");
    const statement_t statement = {.op = op,
                                   .command_opts = parsed->opts,
                                   .collection = collections.names.items[0],
                                   .filter = upserts ? op->filter : collections.filter,
                                   .upsert = upserts};
    *command = op->kind < OP_INSERT
                   ? count_distinct_command(call, op, statement.collection, collections.filter)
                   : statement_command(call, &statement);
    return true;
}

bool command_explain(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *inner = doc_child(arena, command, "explain");
    parsed_command_t parsed;
    if (!command_parse(arena, inner, &parsed) || parsed.ops.count != 1 ||
        parsed.ops.items[0].kind == OP_INSERT) {
        return run_plain_command(call, command, NULL) &&
               CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "%s cannot be explained over many collections; explain one read or one "
                         "statement",
                         doc_first_key(inner));
    }
    const operation_t *op = &parsed.ops.items[0];
    if (!call->target.state && op->kind != OP_AGGREGATE) {
        return run_plain_command(call, command, reply);
    }
    read_plan_t plan = {0};
    const bson_t *physical;
    if ((call->target.state && !route_plan(call, op, &plan)) ||
        !physical_command(call, &parsed, &plan, &physical)) {
        return false;
    }
    bson_t *explain = DOC(arena, "explain", BCON_DOCUMENT(physical));
    doc_append_except(explain, command, NAMES("explain"));
    if (!run_plain_command(call, explain, reply)) {
        return false;
    }
    if (call->target.state) {
        const plan_input_t input = catalog_plan_input(call);
        bson_t *report = arena_doc(arena);
        plan_report(arena, call_logical(call), &input, op, &plan, catalog_periods(call, plan.table),
                    report);
        bson_t *both = doc_except(arena, *reply, NAMES("appshard"));
        BSON_APPEND_DOCUMENT(both, "appshard", report);
        *reply = both;
    }
    return true;
}
