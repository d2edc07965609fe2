/* Sets up and tears down the tests on a real server, and holds their common assertions. */
#include "support/live.h"

#include "base/clock.h"
#include "support/results.h"

#include <unistd.h>

static void record_command(const mongoc_apm_command_started_t *event)
{
    live_t *live = mongoc_apm_command_started_get_context(event);
    enum { MAX_RECORDED_BYTES = 1 << 20 };
    if (live->commands->len < MAX_RECORDED_BYTES) {
        push(live->commands, mongoc_apm_command_started_get_command(event));
    }
    if (live->before_command) {
        live->before_command(live, mongoc_apm_command_started_get_command_name(event));
    }
}

int connect_to(void **state, const char *variable)
{
    static unsigned tests;
    live_t *live = bson_malloc0(sizeof *live);
    live->uri = getenv(variable);
    if (!live->uri) {
        fprintf(stderr, "%s is not set; run the tests with \"make test\"\n", variable);
        bson_free(live);
        return -1;
    }
    live->client = mongoc_client_new(live->uri);
    live->commands = bson_new();
    mongoc_client_set_error_api(live->client, MONGOC_ERROR_API_VERSION_2);
    mongoc_apm_callbacks_t *callbacks = mongoc_apm_callbacks_new();
    mongoc_apm_set_command_started_cb(callbacks, record_command);
    mongoc_client_set_apm_callbacks(live->client, callbacks, live);
    mongoc_apm_callbacks_destroy(callbacks);
    bson_snprintf(live->database, sizeof live->database, "test_%d_%u", (int)getpid(), tests++);
    bson_snprintf(live->oracle_database, sizeof live->oracle_database, "%s_oracle", live->database);
    *state = live;
    return 0;
}

int on_replica_set(void **state)
{
    return connect_to(state, "TEST_REPLICA_SET");
}

int on_standalone(void **state)
{
    return connect_to(state, "TEST_STANDALONE");
}

int live_teardown(void **state)
{
    live_t *live = *state;
    clock_stop(false);
    mongoc_client_command_simple(live->client, "admin",
                                 json("{'configureFailPoint': 'failCommand', 'mode': 'off'}"), NULL,
                                 NULL, NULL);
    mongoc_client_command_simple(live->client, live->database, json("{'dropDatabase': 1}"), NULL,
                                 NULL, NULL);
    mongoc_client_command_simple(live->client, live->oracle_database, json("{'dropDatabase': 1}"),
                                 NULL, NULL, NULL);
    appshard_collection_destroy(live->things);
    appshard_destroy(live->shard);
    mongoc_client_destroy(live->client);
    bson_destroy(live->commands);
    bson_free(live);
    json_release();
    return 0;
}

void live_begin(void)
{
    mongoc_init();
    if (getenv("TEST_FILTER")) {
        cmocka_set_test_filter(getenv("TEST_FILTER"));
    }
}

int live_end(int failures)
{
    mongoc_cleanup();
    return failures == 0 ? 0 : 1;
}

appshard_t *shard_with(const live_t *live, const char *layout)
{
    const char *text =
        text_of("[collection things]\nnamespace = @." STEP_COLLECTION "\n%s", layout);
    for (const char *at_sign = strchr(text, '@'); at_sign; at_sign = strchr(text, '@')) {
        text = text_of("%.*s%s%s", (int)(at_sign - text), text, live->database, at_sign + 1);
    }
    bson_error_t error;
    appshard_t *router = appshard_new_from_text(text, &error);
    assert_ok(router, error);
    return router;
}

void use_layout(live_t *live, const char *layout)
{
    appshard_collection_destroy(live->things);
    appshard_destroy(live->shard);
    live->shard = shard_with(live, layout);
    live->things =
        appshard_get_collection(live->shard, live->client, live->database, STEP_COLLECTION);
}

const bson_t *step_through(live_t *live, const bson_t *step)
{
    return run_on_library(
        &(side_t){run_on_library, live->client, live->database, live->shard, NULL}, step);
}

/* A server may report that a build has failed, and list its index for a moment longer. */
static void await_failed_build(const side_t *oracle)
{
    enum { POLLS = 500, POLL_MICROSECONDS = 10000 };
    const bson_t *list = json("{'op': 'command', 'doc': {'listIndexes': '" STEP_COLLECTION
                              "', 'includeBuildUUIDs': true}}");
    for (int i = 0; i < POLLS && strstr(json_text(run_on_driver(oracle, list)), "buildUUID"); i++) {
        usleep(POLL_MICROSECONDS);
    }
}

const bson_t *step_on_oracle(live_t *live, const bson_t *step)
{
    const side_t oracle = {run_on_driver, live->client, live->oracle_database, NULL, NULL};
    const bson_t *result = run_on_driver(&oracle, step);
    if (has(step, "doc.createIndexes") && !number_at(result, "ok")) {
        await_failed_build(&oracle);
    }
    return result;
}

const bson_t *step_around(live_t *live, const bson_t *step)
{
    return run_on_driver(&(side_t){run_on_driver, live->client, live->database, NULL, NULL}, step);
}

const bson_t *expect_same(live_t *live, const bson_t *step)
{
    const bson_t *expected = step_on_oracle(live, step);
    const bson_t *result = step_through(live, step);
    if (strcmp(answer_text(step, result), answer_text(step, expected)) != 0) {
        fail_msg("%.2000s\n gave %.2000s\n and not %.2000s", json_text(step), json_text(result),
                 json_text(expected));
    }
    return result;
}

const bson_t *expect_done(const bson_t *result)
{
    if (!number_at(result, "ok")) {
        fail_msg("%.2000s", json_text(result));
    }
    return result;
}

void expect_refusal(const bson_t *result, appshard_error_code_t code, const char *words)
{
    assert_contains(json_text(result), "appshard: ");
    assert_contains(string_at(result, "message"), words);
    assert_int_equal(number_at(result, "domain"), APPSHARD_ERROR_DOMAIN);
    assert_int_equal(number_at(result, "code"), code);
}

void insert_all(live_t *live, const char *documents)
{
    expect_done(expect_same(live, json("{'op': 'insert_many', 'docs': %s}", documents)));
}

const bson_t *stored_in(live_t *live, const char *collection)
{
    return part(
        expect_done(step_around(
            live, json("{'op': 'find', 'on': '%s', 'opts': {'sort': {'_id': 1}}}", collection))),
        "docs");
}

const bson_t *command_around(live_t *live, const char *database, const bson_t *command)
{
    bson_t *reply = blank();
    assert_ok(
        mongoc_client_command_simple(live->client, database, command, NULL, reply, &live->error),
        live->error);
    return reply;
}

void fail_next_commands(live_t *live, const char *name, int times, int code)
{
    command_around(live, "admin",
                   json("{'configureFailPoint': 'failCommand', 'mode': {'times': %d}, "
                        "'data': {'failCommands': ['%s'], 'errorCode': %d}}",
                        times, name, code));
}

const char *collection_names(live_t *live)
{
    const bson_t *entries =
        part(command_around(live, live->database, json("{'listCollections': 1, 'nameOnly': true}")),
             "cursor.firstBatch");
    bson_t *names = blank();
    for (size_t i = 0; item(entries, i); i++) {
        BSON_APPEND_UTF8(names, text_of("%zu", i), string_at(item(entries, i), "name"));
    }
    char *text = text_of("%s", comparable(names, ANY_ORDER));
    /* The text is `"a", "b", `. Its quotes, its commas and its last space are removed. */
    char *end = text;
    for (const char *at = text; *at; at++) {
        if (*at != '"' && *at != ',') {
            *end++ = *at;
        }
    }
    if (end > text) {
        end--;
    }
    *end = '\0';
    return text;
}

int64_t server_major_version(live_t *live)
{
    return number_at(command_around(live, "admin", json("{'buildInfo': 1}")), "versionArray.0");
}

bool has_bulk_write(live_t *live)
{
    return server_major_version(live) >= 8;
}

void commands_forget(live_t *live)
{
    clock_stop(true);
    bson_reinit(live->commands);
}

const char *commands_sent(const live_t *live)
{
    const char *text = "";
    for (size_t i = 0; item(live->commands, i); i++) {
        bson_iter_t first;
        bson_iter_init(&first, item(live->commands, i));
        bson_iter_next(&first);
        const bool named = BSON_ITER_HOLDS_UTF8(&first);
        text = text_of("%s%s%s%s%s", text, i > 0 ? ", " : "", bson_iter_key(&first),
                       named ? " " : "", named ? bson_iter_utf8(&first, NULL) : "");
    }
    return text;
}

const char *shared_file(const char *name)
{
    const char *path = text_of("../shared/%s", name);
    if (access(path, R_OK) != 0) {
        print_message("Skipped, because %s is absent.\n", path);
        skip();
    }
    return path;
}

const bson_t *run_job(live_t *live, job_fn job, const char *opts)
{
    bson_t *reply = blank();
    assert_ok(job(live->things, json("%s", opts), NULL, reply, &live->error), live->error);
    return reply;
}

void expect_clean(live_t *live)
{
    const bson_t *report = run_job(live, appshard_admin_verify, "{}");
    if (!number_at(report, "clean")) {
        fail_msg("%s", json_text(report));
    }
}

int64_t count_of(live_t *live, const char *collection)
{
    return number_at(
        expect_done(step_through(live, json("{'op': 'count_documents', 'on': '%s'}", collection))),
        "count");
}

const char *hours_ago(int64_t hours)
{
    return text_of("{'$date': {'$numberLong': '%" PRId64 "'}}",
                   ((int64_t)time(NULL) - hours * 3600) * 1000);
}

void insert_numbered(live_t *live, int count)
{
    bson_t *docs = blank();
    for (int i = 0; i < count; i++) {
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i),
                             json("{'_id': %d, 'uid': 'u%d', 'v': %d}", i, i, i % 7));
    }
    expect_done(expect_same(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs),
                                                "opts", "{", "ordered", BCON_BOOL(false), "}"))));
}

bool is_standalone(const live_t *live)
{
    const char *standalone = getenv("TEST_STANDALONE");
    return standalone && strcmp(live->uri, standalone) == 0;
}
