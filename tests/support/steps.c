/* Makes the call that a step describes, and records its result. */
#include "support/steps.h"

#include "support/json.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifdef THROUGH_LIBRARY
#include <appshard.h>
#define API(name) appshard_##name
#define RUN run_on_library
#define OPEN(side, name)                                                                           \
    appshard_get_collection((side)->shard, (side)->client, (side)->database, (name))
#define CLIENT(side) (side)->shard, (side)->client
#define DATABASE(side, database) (side)->shard, (side)->client, (database)
#else
#define API(name) mongoc_##name
#define RUN run_on_driver
#define OPEN(side, name) mongoc_client_get_collection((side)->client, (side)->database, (name))
#define CLIENT(side) (side)->client
#define DATABASE(side, database) (database)
#endif

typedef API(collection_t) collection_t;
typedef API(cursor_t) cursor_t;
typedef API(bulk_operation_t) bulk_t;

typedef struct {
    const side_t *side;
    const bson_t *step;
    const char *op;
    collection_t *collection;
    const bson_t *filter;
    const bson_t *doc;
    bson_t *opts;
    bson_t *reply;
    bson_t *result;
    bson_error_t error;
} step_call_t;

static bool op_is(const step_call_t *call, const char *op)
{
    return strcmp(call->op, op) == 0;
}

static bool record_documents(step_call_t *call, cursor_t *cursor)
{
    bson_t *docs = blank();
    const bson_t *doc;
    for (uint32_t i = 0; API(cursor_more)(cursor) && API(cursor_next)(cursor, &doc); i++) {
        char buffer[16];
        const char *key;
        bson_uint32_to_string(i, &key, buffer, sizeof buffer);
        BSON_APPEND_DOCUMENT(docs, key, doc);
    }
    const bool ok = !API(cursor_error)(cursor, &call->error);
    if (ok) {
        BSON_APPEND_ARRAY(call->result, "docs", docs);
    }
    API(cursor_destroy)(cursor);
    return ok;
}

static bool record_count(step_call_t *call, int64_t count)
{
    if (count < 0) {
        return false;
    }
    return BSON_APPEND_INT32(call->result, "count", (int32_t)count);
}

static bool find(step_call_t *call)
{
    cursor_t *cursor =
        API(collection_find_with_opts)(call->collection, call->filter, call->opts, NULL);
    if (has(call->step, "set_limit")) {
        API(cursor_set_limit)(cursor, number_at(call->step, "set_limit"));
    }
    if (has(call->step, "clone")) {
        cursor_t *original = cursor;
        cursor = API(cursor_clone)(original);
        API(cursor_destroy)(original);
    }
    return record_documents(call, cursor);
}

static bool aggregate(step_call_t *call)
{
    return record_documents(call, API(collection_aggregate)(call->collection, MONGOC_QUERY_NONE,
                                                            part(call->step, "pipeline"),
                                                            call->opts, NULL));
}

static bool count(step_call_t *call)
{
    if (op_is(call, "count_documents")) {
        return record_count(call,
                            API(collection_count_documents)(call->collection, call->filter,
                                                            call->opts, NULL, NULL, &call->error));
    }
    return record_count(call, API(collection_estimated_document_count)(call->collection, NULL, NULL,
                                                                       NULL, &call->error));
}

static const bson_t **documents_of(const step_call_t *call, size_t *length)
{
    const bson_t *docs = part(call->step, "docs");
    *length = bson_count_keys(docs);
    const bson_t **list = bson_malloc0((*length + 1) * sizeof(const bson_t *));
    bson_iter_t element;
    bson_iter_init(&element, docs);
    for (size_t i = 0; bson_iter_next(&element); i++) {
        const bson_value_t *value = bson_iter_value(&element);
        list[i] = keep(bson_new_from_data(value->value.v_doc.data, value->value.v_doc.data_len));
    }
    return list;
}

static bool insert(step_call_t *call)
{
    if (op_is(call, "insert_one")) {
        return API(collection_insert_one)(call->collection, call->doc, call->opts, call->reply,
                                          &call->error);
    }
    size_t length;
    const bson_t **docs = documents_of(call, &length);
    const bool ok = API(collection_insert_many)(call->collection, docs, length, call->opts,
                                                call->reply, &call->error);
    bson_free((void *)docs);
    return ok;
}

static bool update(step_call_t *call)
{
    if (op_is(call, "replace_one")) {
        return API(collection_replace_one)(call->collection, call->filter, call->doc, call->opts,
                                           call->reply, &call->error);
    }
    if (op_is(call, "update_one")) {
        return API(collection_update_one)(call->collection, call->filter, call->doc, call->opts,
                                          call->reply, &call->error);
    }
    return API(collection_update_many)(call->collection, call->filter, call->doc, call->opts,
                                       call->reply, &call->error);
}

static bool delete_matches(step_call_t *call)
{
    if (op_is(call, "delete_one")) {
        return API(collection_delete_one)(call->collection, call->filter, call->opts, call->reply,
                                          &call->error);
    }
    return API(collection_delete_many)(call->collection, call->filter, call->opts, call->reply,
                                       &call->error);
}

/* The old write calls have no reply argument, so this fetches the reply. It passes `ok` on. */
static bool with_last_error(step_call_t *call, bool ok)
{
#if MONGOC_MAJOR_VERSION < 2
    const bson_t *reply = API(collection_get_last_error)(call->collection);
    if (reply) {
        bson_concat(call->reply, reply);
    }
#else
    (void)call;
#endif
    return ok;
}

static bool old_write(step_call_t *call)
{
    const bool multi = number_at(call->opts, "multi");
    if (op_is(call, "insert")) {
        return with_last_error(call, API(collection_insert)(call->collection, MONGOC_INSERT_NONE,
                                                            call->doc, NULL, &call->error));
    }
    if (op_is(call, "remove")) {
        return with_last_error(
            call, API(collection_remove)(call->collection,
                                         multi ? MONGOC_REMOVE_NONE : MONGOC_REMOVE_SINGLE_REMOVE,
                                         call->filter, NULL, &call->error));
    }
    const unsigned flags = (multi ? MONGOC_UPDATE_MULTI_UPDATE : 0U) |
                           (number_at(call->opts, "upsert") ? MONGOC_UPDATE_UPSERT : 0U);
    return with_last_error(call,
                           API(collection_update)(call->collection, (mongoc_update_flags_t)flags,
                                                  call->filter, call->doc, NULL, &call->error));
}

/* Driver 2 has none of these calls. With it, each of these steps succeeds and does nothing. */
static bool deprecated(step_call_t *call)
{
#if MONGOC_MAJOR_VERSION < 2
    const int64_t skip = number_at(call->opts, "skip");
    const int64_t limit = number_at(call->opts, "limit");
    if (op_is(call, "old_find")) {
        const bson_t *query = has(call->opts, "sort")
                                  ? keep(BCON_NEW("$query", BCON_DOCUMENT(call->filter), "$orderby",
                                                  BCON_DOCUMENT(part(call->opts, "sort"))))
                                  : call->filter;
        return record_documents(call,
                                API(collection_find)(call->collection, MONGOC_QUERY_NONE,
                                                     (uint32_t)skip, (uint32_t)limit, 0, query,
                                                     part(call->opts, "projection"), NULL));
    }
    if (op_is(call, "old_count")) {
        return record_count(call,
                            API(collection_count)(call->collection, MONGOC_QUERY_NONE, call->filter,
                                                  skip, limit, NULL, &call->error));
    }
    if (op_is(call, "save")) {
        return with_last_error(
            call, API(collection_save)(call->collection, call->doc, NULL, &call->error));
    }
    size_t length;
    const bson_t **docs = documents_of(call, &length);
    const mongoc_insert_flags_t flags =
        has(call->opts, "ordered") && !number_at(call->opts, "ordered")
            ? MONGOC_INSERT_CONTINUE_ON_ERROR
            : MONGOC_INSERT_NONE;
    const bool ok = API(collection_insert_bulk)(call->collection, flags, docs, (uint32_t)length,
                                                NULL, &call->error);
    bson_free((void *)docs);
    return with_last_error(call, ok);
#else
    (void)call;
    return true;
#endif
}

static bool find_and_modify(step_call_t *call)
{
    mongoc_find_and_modify_opts_t *opts = mongoc_find_and_modify_opts_new();
    bson_t *extra = blank();
    bson_copy_to_excluding_noinit(call->opts, extra, "sort", "fields", "new", "upsert", NULL);
    mongoc_find_and_modify_opts_set_sort(opts, part(call->opts, "sort"));
    mongoc_find_and_modify_opts_set_fields(opts, part(call->opts, "fields"));
    mongoc_find_and_modify_opts_set_update(opts, call->doc);
    unsigned flags = call->doc ? 0U : MONGOC_FIND_AND_MODIFY_REMOVE;
    if (number_at(call->opts, "new")) {
        flags |= MONGOC_FIND_AND_MODIFY_RETURN_NEW;
    }
    if (number_at(call->opts, "upsert")) {
        flags |= MONGOC_FIND_AND_MODIFY_UPSERT;
    }
    mongoc_find_and_modify_opts_set_flags(opts, (mongoc_find_and_modify_flags_t)flags);
    mongoc_find_and_modify_opts_append(opts, extra);
    const bool ok = API(collection_find_and_modify_with_opts)(call->collection, call->filter, opts,
                                                              call->reply, &call->error);
    mongoc_find_and_modify_opts_destroy(opts);
    return ok;
}

static bool add_to_bulk(bulk_t *bulk, const bson_t *step, bson_error_t *error)
{
    const char *op = string_at(step, "op");
    const bson_t *filter = part(step, "filter");
    const bson_t *doc = part(step, "doc");
    const bson_t *opts = part(step, "opts");
    if (strcmp(op, "insert_one") == 0) {
        return API(bulk_operation_insert_with_opts)(bulk, doc, opts, error);
    }
    if (strcmp(op, "replace_one") == 0) {
        return API(bulk_operation_replace_one_with_opts)(bulk, filter, doc, opts, error);
    }
    if (strcmp(op, "update_one") == 0) {
        return API(bulk_operation_update_one_with_opts)(bulk, filter, doc, opts, error);
    }
    if (strcmp(op, "update_many") == 0) {
        return API(bulk_operation_update_many_with_opts)(bulk, filter, doc, opts, error);
    }
    if (strcmp(op, "delete_one") == 0) {
        return API(bulk_operation_remove_one_with_opts)(bulk, filter, opts, error);
    }
    BSON_ASSERT(strcmp(op, "delete_many") == 0);
    return API(bulk_operation_remove_many_with_opts)(bulk, filter, opts, error);
}

static bool bulk(step_call_t *call)
{
    bulk_t *operation =
        API(collection_create_bulk_operation_with_opts)(call->collection, call->opts);
    const bson_t *steps = part(call->step, "steps");
    bool ok = true;
    for (size_t i = 0; ok && item(steps, i); i++) {
        ok = add_to_bulk(operation, item(steps, i), &call->error);
    }
    if (ok) {
        ok = API(bulk_operation_execute)(operation, call->reply, &call->error) != 0;
    }
    API(bulk_operation_destroy)(operation);
    return ok;
}

static bool send_command(step_call_t *call, const bson_t *command)
{
    const side_t *side = call->side;
    const char *via = has(call->step, "via") ? string_at(call->step, "via") : "collection";
    if (strcmp(via, "client") == 0) {
        return API(client_command_with_opts)(CLIENT(side), side->database, command, NULL,
                                             call->opts, call->reply, &call->error);
    }
    if (strcmp(via, "database") != 0) {
        return API(collection_command_with_opts)(call->collection, command, NULL, call->opts,
                                                 call->reply, &call->error);
    }
    mongoc_database_t *database = mongoc_client_get_database(side->client, side->database);
    const bool ok = API(database_read_write_command_with_opts)(
        DATABASE(side, database), command, NULL, call->opts, call->reply, &call->error);
    mongoc_database_destroy(database);
    return ok;
}

/* Reads the cursor in the reply to its end, with getMore on the logical name. */
static bool record_command_cursor(step_call_t *call)
{
    bson_t *docs = blank();
    while (has(call->reply, "cursor")) {
        const bool is_first = has(call->reply, "cursor.firstBatch");
        const bson_t *batch =
            part(call->reply, is_first ? "cursor.firstBatch" : "cursor.nextBatch");
        for (size_t i = 0; item(batch, i); i++) {
            push(docs, item(batch, i));
        }
        const int64_t id = number_at(call->reply, "cursor.id");
        call->reply = blank();
        if (id == 0) {
            break;
        }
        const bson_t *get_more = keep(BCON_NEW("getMore", BCON_INT64(id), "collection",
                                               STEP_COLLECTION, "batchSize", BCON_INT32(3)));
        if (!send_command(call, get_more)) {
            return false;
        }
    }
    BSON_APPEND_ARRAY(call->result, "docs", docs);
    return true;
}

static bool send_and_record(step_call_t *call)
{
    if (!send_command(call, call->doc)) {
        return false;
    }
    if (!has(call->reply, "cursor")) {
        return true;
    }
    return record_command_cursor(call);
}

/* A getMore must be in the session that opened the cursor, so a command always gets a session. */
static bool command(step_call_t *call)
{
    if (call->side->session) {
        return send_and_record(call);
    }
    mongoc_client_session_t *session = mongoc_client_start_session(call->side->client, NULL, NULL);
    bool ok = true;
    if (session) {
        ok = mongoc_client_session_append(session, call->opts, NULL);
    }
    if (ok) {
        ok = send_and_record(call);
    }
    mongoc_client_session_destroy(session);
    return ok;
}

static bool manage(step_call_t *call)
{
    if (op_is(call, "list_indexes")) {
        return record_documents(
            call, API(collection_find_indexes_with_opts)(call->collection, call->opts));
    }
    if (op_is(call, "drop_index")) {
        return API(collection_drop_index)(call->collection, string_at(call->step, "name"),
                                          &call->error);
    }
    if (op_is(call, "rename")) {
        return API(collection_rename)(call->collection, call->side->database,
                                      string_at(call->step, "name"), false, &call->error);
    }
    return API(collection_drop)(call->collection, &call->error);
}

/* Opens a change stream, inserts the document, and waits for its event. */
static bool watch(step_call_t *call)
{
    mongoc_change_stream_t *stream = API(collection_watch)(call->collection, blank(), call->opts);
    bool ok = API(collection_insert_one)(call->collection, call->doc, NULL, NULL, &call->error);
    const bson_t *event;
    while (ok && !mongoc_change_stream_next(stream, &event)) {
        ok = !mongoc_change_stream_error_document(stream, &call->error, NULL);
    }
    mongoc_change_stream_destroy(stream);
    return ok;
}

/* Runs the steps up to the first that fails. It commits only if none did and the step asks
 * for it. */
static bool try_transaction(step_call_t *call)
{
    side_t inside = *call->side;
    inside.session = mongoc_client_start_session(inside.client, NULL, NULL);
    const bson_t *steps = part(call->step, "steps");
    bson_t *results = blank();
    bool going = mongoc_client_session_start_transaction(inside.session, NULL, &call->error);
    for (size_t i = 0; going && item(steps, i); i++) {
        const bson_t *result = RUN(&inside, item(steps, i));
        push(results, result);
        going = number_at(result, "ok") && !has(result, "reply.writeErrors.0");
    }
    BSON_APPEND_ARRAY(call->result, "steps", results);
    bool ok;
    if (going && number_at(call->step, "commit")) {
        ok = mongoc_client_session_commit_transaction(inside.session, NULL, &call->error);
    } else {
        ok = mongoc_client_session_abort_transaction(inside.session, &call->error);
    }
    mongoc_client_session_destroy(inside.session);
    return ok;
}

/* The last text matches the server's "please retry", with or without a capital. */
static bool is_transient_failure(const char *text)
{
    return strstr(text, "run the transaction again") || strstr(text, "TransientTransactionError") ||
           strstr(text, "Unable to acquire") || strstr(text, "lease retry");
}

/* With RETRY_TRANSACTIONS set, a transaction that a reshard or a new collection has interrupted
 * starts again, as it would in a program. The time limit is that of the driver's with_transaction.
 *
 * An unordered bulk goes on after a write error has aborted its transaction, and the server calls
 * that transient too. It happens on every run, so such a transaction gets only a few runs. */
static bool transaction(step_call_t *call)
{
    const int64_t deadline = bson_get_monotonic_time() + INT64_C(120000000);
    int aborted_runs = 0;
    for (;;) {
        const bool ok = try_transaction(call);
        const char *text = text_of("%s %s", json_text(call->result), ok ? "" : call->error.message);
        const bool transient = getenv("RETRY_TRANSACTIONS") && is_transient_failure(text);
        aborted_runs += strstr(text, "has been aborted") != NULL;
        if (!transient || aborted_runs > 10 || bson_get_monotonic_time() > deadline) {
            return ok;
        }
        bson_reinit(call->result);
    }
}

static const struct {
    const char *ops;
    bool (*run)(step_call_t *call);
} RUNNERS[] = {
    {" find ", find},
    {" aggregate ", aggregate},
    {" count_documents estimated_count ", count},
    {" insert_one insert_many ", insert},
    {" update_one update_many replace_one ", update},
    {" delete_one delete_many ", delete_matches},
    {" insert update remove ", old_write},
    {" old_find old_count save insert_bulk ", deprecated},
    {" find_and_modify ", find_and_modify},
    {" bulk ", bulk},
    {" command ", command},
    {" list_indexes drop_index rename drop ", manage},
    {" watch ", watch},
    {" transaction ", transaction},
};

static bool dispatch(step_call_t *call)
{
    mongoc_client_session_t *session = call->side->session;
    if (session && !mongoc_client_session_append(session, call->opts, &call->error)) {
        return false;
    }
    for (size_t i = 0; i < sizeof RUNNERS / sizeof RUNNERS[0]; i++) {
        if (strstr(RUNNERS[i].ops, text_of(" %s ", call->op))) {
            return RUNNERS[i].run(call);
        }
    }
    fprintf(stderr, "unknown op in a test: %s\n", call->op);
    abort();
}

bson_t *RUN(const side_t *side, const bson_t *step)
{
    step_call_t call = {
        .side = side,
        .step = step,
        .op = string_at(step, "op"),
        .collection = OPEN(side, has(step, "on") ? string_at(step, "on") : STEP_COLLECTION),
        .filter = has(step, "filter") ? part(step, "filter") : blank(),
        .doc = part(step, "doc"),
        .opts = has(step, "opts") ? keep(bson_copy(part(step, "opts"))) : blank(),
        .reply = blank(),
        .result = blank(),
    };
    const bool ok = dispatch(&call);
    API(collection_destroy)(call.collection);
    BSON_APPEND_BOOL(call.result, "ok", ok);
    if (!bson_empty(call.reply)) {
        BSON_APPEND_DOCUMENT(call.result, "reply", call.reply);
    }
    if (!ok) {
        BCON_APPEND(call.result, "domain", BCON_INT64(call.error.domain), "code",
                    BCON_INT32((int32_t)call.error.code), "message", BCON_UTF8(call.error.message));
    }
    return call.result;
}
