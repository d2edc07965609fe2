/* Fails each command of each kind of write in turn, with the server's own fail point. */
#include "support/live.h"

#define INITIAL_DOCS "[{'_id': 1, 'uid': 'a', 'v': 0}, {'_id': 2, 'uid': 'b', 'v': 0}]"

static const char *const WRITES[] = {
    "{'op': 'insert_one', 'doc': {'_id': 3, 'uid': 'c', 'v': 0}}",
    "{'op': 'insert_many', 'docs': [{'_id': 3, 'uid': 'c'}, {'_id': 4, 'uid': 'd'}]}",
    "{'op': 'update_one', 'filter': {'uid': 'a'}, 'doc': {'$inc': {'v': 1}}}",
    "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}, '$set': {'uid': 'd'}}}",
    "{'op': 'update_many', 'doc': {'$inc': {'v': 1}}}",
    "{'op': 'update_one', 'filter': {'_id': 3, 'uid': 'c'}, 'doc': {'$inc': {'v': 1}}, "
    "'opts': {'upsert': true}}",
    "{'op': 'replace_one', 'filter': {'_id': 2}, 'doc': {'uid': 'a', 'v': 5}}",
    "{'op': 'delete_one', 'filter': {'uid': 'a'}}",
    "{'op': 'delete_many'}",
    "{'op': 'find_and_modify', 'filter': {'uid': 'b'}, 'doc': {'$inc': {'v': 1}}}",
    "{'op': 'bulk', 'steps': [{'op': 'insert_one', 'doc': {'_id': 3, 'uid': 'c'}}, "
    "{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$inc': {'v': 1}}}]}",
};

static const char *const FAULTS[] = {
    "'errorCode': 8",
    "'closeConnection': true",
    "'writeConcernError': {'code': 64, 'errmsg': 'waiting for replication timed out'}",
};

/* The fault that is to hit one command of the write under test. */
static struct {
    mongoc_client_t *admin; /* sets the fail point while the other client is sending */
    const char *fault;
    int countdown; /* The command that takes this to zero fails. */
} injection;

static void set_fail_point(const char *mode_and_data)
{
    assert_true(mongoc_client_command_simple(
        injection.admin, "admin", json("{'configureFailPoint': 'failCommand', %s}", mode_and_data),
        NULL, NULL, NULL));
}

static void count_down_to_fault(const mongoc_apm_command_started_t *event)
{
    if (--injection.countdown == 0) {
        set_fail_point(text_of("'mode': {'times': 1}, 'data': {'failCommands': ['%s'], %s}",
                               mongoc_apm_command_started_get_command_name(event),
                               injection.fault));
    }
}

static const bson_t *contents(const bson_t *(*side)(live_t *, const bson_t *), live_t *live,
                              const char *collection)
{
    return part(
        expect_done(side(
            live, json("{'op': 'find', 'on': '%s', 'opts': {'sort': {'_id': 1}}}", collection))),
        "docs");
}

static const char *document_in(const bson_t *docs, int64_t id)
{
    const char *text = "";
    for (size_t i = 0; item(docs, i); i++) {
        if (number_at(item(docs, i), "_id") == id) {
            text = text_of("%s%s", text, json_text(item(docs, i)));
        }
    }
    return text;
}

static void refill(const bson_t *(*side)(live_t *, const bson_t *), live_t *live)
{
    expect_done(side(live, json("{'op': 'delete_many'}")));
    expect_done(side(live, json("{'op': 'insert_many', 'docs': " INITIAL_DOCS "}")));
}

/* Runs the write with a fault at its command number `position`. Each document must end up as in
 * `after`, or untouched if the write failed, and the rows must equal the log. Returns false if the
 * write sent fewer commands than that. */
static bool fail_nth_command(live_t *live, const char *write, int position, const bson_t *after,
                             bool has_rows)
{
    refill(step_through, live);
    injection.countdown = position;
    const bson_t *result = step_through(live, json("%s", write));
    const bool was_injected = injection.countdown <= 0;
    injection.countdown = -1;
    set_fail_point("'mode': 'off'");
    /* A failed write may leave rows behind, which the next write finishes. */
    if (!number_at(result, "ok")) {
        expect_done(step_through(live, json("{'op': 'delete_one', 'filter': {'_id': 0}}")));
    }
    const bson_t *log = contents(step_through, live, "things");
    for (int64_t id = 1; id <= 4; id++) {
        const char *now = document_in(log, id);
        const bool applied = strcmp(now, document_in(after, id)) == 0;
        const bool untouched = strcmp(now, document_in(json(INITIAL_DOCS), id)) == 0;
        if (!applied && (number_at(result, "ok") || !untouched)) {
            fail_msg("%s with %s at command %d gave %s and left %s", write, injection.fault,
                     position, json_text(result), json_text(log));
        }
    }
    if (has_rows &&
        strcmp(json_text(log), json_text(contents(step_through, live, "things_by_uid"))) != 0) {
        fail_msg("%s with %s at command %d gave %s and left other rows than %s", write,
                 injection.fault, position, json_text(result), json_text(log));
    }
    return was_injected;
}

static void fail_each_command_of_each_write(live_t *live, const char *layout, bool moves)
{
    /* After a closed connection, a single-threaded client waits half a second before it looks for
     * its server again. A pooled client does not. */
    mongoc_uri_t *uri = mongoc_uri_new(live->uri);
    mongoc_client_pool_t *pool = mongoc_client_pool_new(uri);
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, count_down_to_fault);
    mongoc_client_pool_set_apm_callbacks(pool, callbacks, NULL);
    use_layout(live, layout);
    injection.admin = live->client;
    injection.countdown = -1;
    live->client = mongoc_client_pool_pop(pool);
    const size_t stride = getenv("FAULTS_LONG") ? 1 : 3;
    int faults = 0;
    for (size_t i = 0; i < COUNT_OF(WRITES) * COUNT_OF(FAULTS); i++) {
        const char *write = WRITES[i / COUNT_OF(FAULTS)];
        injection.fault = FAULTS[i % COUNT_OF(FAULTS)];
        const bool changes_key = strstr(write, "'$set': {'uid'") || strstr(write, "replace");
        if (changes_key && !moves) {
            continue;
        }
        /* The quick mode closes the connection under every third write only. */
        if (strstr(injection.fault, "close") && i / COUNT_OF(FAULTS) % stride != 0) {
            continue;
        }
        refill(step_on_oracle, live);
        expect_done(step_on_oracle(live, json("%s", write)));
        const bson_t *after = contents(step_on_oracle, live, "things");
        for (int position = 1;
             fail_nth_command(live, write, position, after, strstr(layout, "[query") != NULL);
             position++) {
            faults++;
        }
    }
    print_message("  %d faults\n", faults);
    assert_true(faults > 20);
    mongoc_client_pool_push(pool, live->client);
    live->client = injection.admin;
    mongoc_client_pool_destroy(pool);
    mongoc_apm_callbacks_destroy(callbacks);
    mongoc_uri_destroy(uri);
}

static void with_a_query_table(void **state)
{
    fail_each_command_of_each_write(*state, LOG_AND_QUERY, true);
}

static void with_moves_in_a_split_log(void **state)
{
    fail_each_command_of_each_write(*state, PLAIN_SPLIT, true);
}

static void without_moves_in_a_split_log(void **state)
{
    fail_each_command_of_each_write(*state, PLAIN_SPLIT, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH(with_a_query_table),
                                       ON_REPLICA_SET(with_moves_in_a_split_log),
                                       ON_STANDALONE(without_moves_in_a_split_log)};
    return RUN_LIVE_TESTS(tests);
}
