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
} run_t;

static bool is(const run_t *run, const char *op)
{
    return strcmp(run->op, op) == 0;
}

static bool drain(run_t *run, cursor_t *cursor)
{
    bson_t *docs = blank();
    const bson_t *doc;
    while (API(cursor_more)(cursor) && API(cursor_next)(cursor, &doc)) {
        push(docs, doc);
    }
    const bool ok = !API(cursor_error)(cursor, &run->error);
    if (ok) {
        BSON_APPEND_ARRAY(run->result, "docs", docs);
    }
    API(cursor_destroy)(cursor);
    return ok;
}

static bool counted(run_t *run, int64_t count)
{
    return count >= 0 && BSON_APPEND_INT32(run->result, "count", (int32_t)count);
}

static bool find(run_t *run)
{
    cursor_t *cursor =
        API(collection_find_with_opts)(run->collection, run->filter, run->opts, NULL);
    if (has(run->step, "set_limit")) {
        API(cursor_set_limit)(cursor, number_at(run->step, "set_limit"));
    }
    if (has(run->step, "clone")) {
        cursor_t *original = cursor;
        cursor = API(cursor_clone)(original);
        API(cursor_destroy)(original);
    }
    return drain(run, cursor);
}

static bool aggregate(run_t *run)
{
    return drain(run, API(collection_aggregate)(run->collection, MONGOC_QUERY_NONE,
                                                part(run->step, "pipeline"), run->opts, NULL));
}

static bool count(run_t *run)
{
    return counted(run, is(run, "count_documents")
                            ? API(collection_count_documents)(run->collection, run->filter,
                                                              run->opts, NULL, NULL, &run->error)
                            : API(collection_estimated_document_count)(run->collection, NULL, NULL,
                                                                       NULL, &run->error));
}

static const bson_t **documents_of(const run_t *run, size_t *length)
{
    const bson_t *docs = part(run->step, "docs");
    *length = bson_count_keys(docs);
    const bson_t **list = bson_malloc0((*length + 1) * sizeof(const bson_t *));
    for (size_t i = 0; i < *length; i++) {
        list[i] = item(docs, i);
    }
    return list;
}

static bool insert(run_t *run)
{
    if (is(run, "insert_one")) {
        return API(collection_insert_one)(run->collection, run->doc, run->opts, run->reply,
                                          &run->error);
    }
    size_t length;
    const bson_t **docs = documents_of(run, &length);
    const bool ok = API(collection_insert_many)(run->collection, docs, length, run->opts,
                                                run->reply, &run->error);
    bson_free((void *)docs);
    return ok;
}

static bool update(run_t *run)
{
    if (is(run, "replace_one")) {
        return API(collection_replace_one)(run->collection, run->filter, run->doc, run->opts,
                                           run->reply, &run->error);
    }
    return (is(run, "update_one") ? API(collection_update_one) : API(collection_update_many))(
        run->collection, run->filter, run->doc, run->opts, run->reply, &run->error);
}

static bool delete_matches(run_t *run)
{
    return (is(run, "delete_one") ? API(collection_delete_one) : API(collection_delete_many))(
        run->collection, run->filter, run->opts, run->reply, &run->error);
}

static bool with_last_error(run_t *run, bool ok)
{
#if MONGOC_MAJOR_VERSION < 2
    const bson_t *reply = API(collection_get_last_error)(run->collection);
    if (reply) {
        bson_concat(run->reply, reply);
    }
#else
    (void)run;
#endif
    return ok;
}

static bool old_write(run_t *run)
{
    const bool multi = number_at(run->opts, "multi");
    if (is(run, "insert")) {
        return with_last_error(run, API(collection_insert)(run->collection, MONGOC_INSERT_NONE,
                                                           run->doc, NULL, &run->error));
    }
    if (is(run, "remove")) {
        return with_last_error(
            run, API(collection_remove)(run->collection,
                                        multi ? MONGOC_REMOVE_NONE : MONGOC_REMOVE_SINGLE_REMOVE,
                                        run->filter, NULL, &run->error));
    }
    const unsigned flags = (multi ? MONGOC_UPDATE_MULTI_UPDATE : 0U) |
                           (number_at(run->opts, "upsert") ? MONGOC_UPDATE_UPSERT : 0U);
    return with_last_error(run,
                           API(collection_update)(run->collection, (mongoc_update_flags_t)flags,
                                                  run->filter, run->doc, NULL, &run->error));
}

/* Driver 2 has none of these, and there each is a call that does nothing. */
static bool deprecated(run_t *run)
{
#if MONGOC_MAJOR_VERSION < 2
    const int64_t skip = number_at(run->opts, "skip");
    const int64_t limit = number_at(run->opts, "limit");
    if (is(run, "old_find")) {
        const bson_t *query = has(run->opts, "sort")
                                  ? keep(BCON_NEW("$query", BCON_DOCUMENT(run->filter), "$orderby",
                                                  BCON_DOCUMENT(part(run->opts, "sort"))))
                                  : run->filter;
        return drain(run, API(collection_find)(run->collection, MONGOC_QUERY_NONE, (uint32_t)skip,
                                               (uint32_t)limit, 0, query,
                                               part(run->opts, "projection"), NULL));
    }
    if (is(run, "old_count")) {
        return counted(run, API(collection_count)(run->collection, MONGOC_QUERY_NONE, run->filter,
                                                  skip, limit, NULL, &run->error));
    }
    if (is(run, "save")) {
        return with_last_error(run,
                               API(collection_save)(run->collection, run->doc, NULL, &run->error));
    }
    size_t length;
    const bson_t **docs = documents_of(run, &length);
    const mongoc_insert_flags_t flags =
        has(run->opts, "ordered") && !number_at(run->opts, "ordered")
            ? MONGOC_INSERT_CONTINUE_ON_ERROR
            : MONGOC_INSERT_NONE;
    const bool ok = API(collection_insert_bulk)(run->collection, flags, docs, (uint32_t)length,
                                                NULL, &run->error);
    bson_free((void *)docs);
    return with_last_error(run, ok);
#else
    return run != NULL;
#endif
}

static bool find_and_modify(run_t *run)
{
    mongoc_find_and_modify_opts_t *opts = mongoc_find_and_modify_opts_new();
    bson_t *extra = blank();
    bson_copy_to_excluding_noinit(run->opts, extra, "sort", "fields", "new", "upsert", NULL);
    mongoc_find_and_modify_opts_set_sort(opts, part(run->opts, "sort"));
    mongoc_find_and_modify_opts_set_fields(opts, part(run->opts, "fields"));
    mongoc_find_and_modify_opts_set_update(opts, run->doc);
    mongoc_find_and_modify_opts_set_flags(
        opts, (mongoc_find_and_modify_flags_t)((run->doc ? 0U : MONGOC_FIND_AND_MODIFY_REMOVE) |
                                               (number_at(run->opts, "new")
                                                    ? MONGOC_FIND_AND_MODIFY_RETURN_NEW
                                                    : 0U) |
                                               (number_at(run->opts, "upsert")
                                                    ? MONGOC_FIND_AND_MODIFY_UPSERT
                                                    : 0U)));
    mongoc_find_and_modify_opts_append(opts, extra);
    const bool ok = API(collection_find_and_modify_with_opts)(run->collection, run->filter, opts,
                                                              run->reply, &run->error);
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
    const bool many = strstr(op, "_many") != NULL;
    if (doc) {
        return (many ? API(bulk_operation_update_many_with_opts)
                     : API(bulk_operation_update_one_with_opts))(bulk, filter, doc, opts, error);
    }
    return (many ? API(bulk_operation_remove_many_with_opts)
                 : API(bulk_operation_remove_one_with_opts))(bulk, filter, opts, error);
}

static bool bulk(run_t *run)
{
    bulk_t *operation = API(collection_create_bulk_operation_with_opts)(run->collection, run->opts);
    const bson_t *steps = part(run->step, "steps");
    bool ok = true;
    for (size_t i = 0; ok && item(steps, i); i++) {
        ok = add_to_bulk(operation, item(steps, i), &run->error);
    }
    ok = ok && API(bulk_operation_execute)(operation, run->reply, &run->error) != 0;
    API(bulk_operation_destroy)(operation);
    return ok;
}

static bool send_command(run_t *run, const bson_t *command)
{
    const side_t *side = run->side;
    const char *via = has(run->step, "via") ? string_at(run->step, "via") : "collection";
    if (strcmp(via, "client") == 0) {
        return API(client_command_with_opts)(CLIENT(side), side->database, command, NULL, run->opts,
                                             run->reply, &run->error);
    }
    if (strcmp(via, "database") != 0) {
        return API(collection_command_with_opts)(run->collection, command, NULL, run->opts,
                                                 run->reply, &run->error);
    }
    mongoc_database_t *database = mongoc_client_get_database(side->client, side->database);
    const bool ok = API(database_read_write_command_with_opts)(
        DATABASE(side, database), command, NULL, run->opts, run->reply, &run->error);
    mongoc_database_destroy(database);
    return ok;
}

/* A cursor is read to its end with getMore on the logical name. */
static bool command(run_t *run)
{
    mongoc_client_session_t *session =
        run->side->session ? NULL : mongoc_client_start_session(run->side->client, NULL, NULL);
    bool ok = (!session || mongoc_client_session_append(session, run->opts, NULL)) &&
              send_command(run, run->doc);
    bson_t *docs = ok && has(run->reply, "cursor") ? blank() : NULL;
    while (ok && docs && has(run->reply, "cursor")) {
        const bson_t *batch =
            part(run->reply,
                 has(run->reply, "cursor.firstBatch") ? "cursor.firstBatch" : "cursor.nextBatch");
        for (size_t i = 0; item(batch, i); i++) {
            push(docs, item(batch, i));
        }
        const int64_t id = number_at(run->reply, "cursor.id");
        run->reply = blank();
        ok = id == 0 ||
             send_command(run, keep(BCON_NEW("getMore", BCON_INT64(id), "collection",
                                             STEP_COLLECTION, "batchSize", BCON_INT32(3))));
    }
    if (ok && docs) {
        BSON_APPEND_ARRAY(run->result, "docs", docs);
    }
    mongoc_client_session_destroy(session);
    return ok;
}

static bool manage(run_t *run)
{
    if (is(run, "list_indexes")) {
        return drain(run, API(collection_find_indexes_with_opts)(run->collection, run->opts));
    }
    if (is(run, "drop_index")) {
        return API(collection_drop_index)(run->collection, string_at(run->step, "name"),
                                          &run->error);
    }
    return API(collection_drop)(run->collection, &run->error);
}

/* It ends at the first step that fails. */
static bool try_transaction(run_t *run)
{
    side_t inside = *run->side;
    inside.session = mongoc_client_start_session(inside.client, NULL, NULL);
    const bson_t *steps = part(run->step, "steps");
    bson_t *results = blank();
    bool going = mongoc_client_session_start_transaction(inside.session, NULL, &run->error);
    for (size_t i = 0; going && item(steps, i); i++) {
        const bson_t *result = RUN(&inside, item(steps, i));
        push(results, result);
        going = number_at(result, "ok") && !has(result, "reply.writeErrors.0");
    }
    BSON_APPEND_ARRAY(run->result, "steps", results);
    const bool ok =
        going && number_at(run->step, "commit")
            ? mongoc_client_session_commit_transaction(inside.session, NULL, &run->error)
            : mongoc_client_session_abort_transaction(inside.session, &run->error);
    mongoc_client_session_destroy(inside.session);
    return ok;
}

/* As a program does, it starts again where a change of collections got in its way. */
static bool transaction(run_t *run)
{
    const int64_t deadline = bson_get_monotonic_time() + INT64_C(120000000); /* as the driver's */
    for (;;) {
        const bool ok = try_transaction(run);
        const char *said = text_of("%s %s", json_text(run->result), ok ? "" : run->error.message);
        const bool transient = getenv("RETRY_TRANSACTIONS") &&
                               (strstr(said, "resharded during the transaction") ||
                                strstr(said, "TransientTransactionError") ||
                                strstr(said, "Unable to acquire") || strstr(said, "retry"));
        if (!transient || bson_get_monotonic_time() > deadline) {
            return ok;
        }
        bson_reinit(run->result);
    }
}

static const struct {
    const char *ops;
    bool (*run)(run_t *run);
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
    {" list_indexes drop_index drop ", manage},
    {" transaction ", transaction},
};

bson_t *RUN(const side_t *side, const bson_t *step)
{
    run_t run = {side,
                 step,
                 string_at(step, "op"),
                 OPEN(side, has(step, "on") ? string_at(step, "on") : STEP_COLLECTION),
                 has(step, "filter") ? part(step, "filter") : blank(),
                 part(step, "doc"),
                 has(step, "opts") ? keep(bson_copy(part(step, "opts"))) : blank(),
                 blank(),
                 blank(),
                 {0}};
    size_t runner = 0;
    while (!strstr(RUNNERS[runner].ops, text_of(" %s ", run.op))) {
        BSON_ASSERT(++runner < sizeof RUNNERS / sizeof RUNNERS[0]);
    }
    const bool ok =
        (!side->session || mongoc_client_session_append(side->session, run.opts, &run.error)) &&
        RUNNERS[runner].run(&run);
    API(collection_destroy)(run.collection);
    BSON_APPEND_BOOL(run.result, "ok", ok);
    if (!bson_empty(run.reply)) {
        BSON_APPEND_DOCUMENT(run.result, "reply", run.reply);
    }
    if (!ok) {
        BCON_APPEND(run.result, "domain", BCON_INT64(run.error.domain), "code",
                    BCON_INT32((int32_t)run.error.code), "message", BCON_UTF8(run.error.message));
    }
    return run.result;
}
