/* Each way to open a change stream shows the events of plain collections. */

#include "base/clock.h"
#include "support/migration.h"

enum { MAX_EMPTY_BATCHES = 200 };

static const char LAYOUT[] = PLAIN_SPLIT LOG_AND_QUERY
    "[collection rooms]\nnamespace = @.room*\ntime_field = ts\nperiod = day\n"
    "[query rooms.by_uid]\nkey = uid\nbuckets = 2\nfields = uid\n";

static const bson_t *opts(void)
{
    return json("{'maxAwaitTimeMS': 50}");
}

static const char *describe(const char *events, const bson_t *event)
{
    const char *to = has(event, "to") ? text_of(" to %s", string_at(event, "to.coll")) : "";
    assert_null(strstr(json_text(event), "_appshard"));
    const char *name = has(event, "ns") ? text_of(" %s", string_at(event, "ns.coll")) : "";
    return text_of("%s%s%s%s; ", events, string_at(event, "operationType"), name, to);
}

/* The document with the id "end" is the last change. */
static bool is_last(const bson_t *event)
{
    return string_at(event, "documentKey._id") != NULL;
}

/* Reads the stream to its last change or its error, and destroys it. */
static const char *events_of(mongoc_change_stream_t *stream)
{
    const char *events = "";
    bson_error_t error;
    for (int empty = 0; empty < MAX_EMPTY_BATCHES;) {
        const bson_t *event;
        if (mongoc_change_stream_next(stream, &event)) {
            if (is_last(event)) {
                break;
            }
            events = describe(events, event);
        } else if (mongoc_change_stream_error_document(stream, &error, NULL)) {
            events = text_of("%s%s", events, error.message);
            break;
        } else {
            empty++;
        }
    }
    mongoc_change_stream_destroy(stream);
    return events;
}

static void insert_into(live_t *live, const char *collection, const char *doc)
{
    expect_done(
        expect_same(live, json("{'op': 'insert_one', 'on': '%s', 'doc': %s}", collection, doc)));
}

static void rename_in(live_t *live, const char *database, const char *from, const char *to)
{
    appshard_collection_t *source =
        appshard_get_collection(live->shard, live->client, database, from);
    assert_ok(appshard_collection_rename(source, NULL, to, false, &live->error), live->error);
    appshard_collection_destroy(source);
}

static void make_changes(live_t *live)
{
    insert_into(live, "things", "{'_id': 1, 'uid': 'a'}");
    insert_into(live, "things_004", "{'_id': 2}");
    insert_into(live, "room_a", "{'_id': 3, 'uid': 'a', 'ts': {'$date': '2028-02-29T00:00:00Z'}}");
    insert_into(live, "room_20270229", "{'_id': 4}");
    expect_same(live, json("{'op': 'update_one', 'doc': {'$set': {'v': 1}}}"));
    expect_same(live, json("{'op': 'delete_one'}"));
    expect_same(live, json("{'op': 'drop'}"));
    rename_in(live, live->database, "room_20270229", "room_b");
    rename_in(live, live->oracle_database, "room_20270229", "room_b");
    rename_in(live, live->database, "things_004", "other_old1");
    rename_in(live, live->oracle_database, "things_004", "other_old1");
    insert_into(live, "things", "{'_id': 'end'}");
}

static mongoc_change_stream_t *watch_database(live_t *live, const char *name, const char *pipeline)
{
    mongoc_database_t *database = mongoc_client_get_database(live->client, name);
    mongoc_change_stream_t *stream =
        appshard_database_watch(live->shard, live->client, database, json("%s", pipeline), opts());
    mongoc_database_destroy(database);
    return stream;
}

static void a_databases_and_a_clients_stream_show_logical_names_and_no_rows(void **state)
{
    live_t *live = *state;
    use_layout(live, LAYOUT);
    mongoc_change_stream_t *oracle = watch_database(live, live->oracle_database, "[]");
    mongoc_change_stream_t *of_database = watch_database(live, live->database, "[]");
    mongoc_change_stream_t *of_client = appshard_client_watch(
        live->shard, live->client, json("[{'$match': {'ns.db': '%s'}}]", live->database), opts());
    mongoc_change_stream_t *of_things = appshard_collection_watch(live->things, blank(), opts());
    make_changes(live);
    const char *expected = events_of(oracle);
    assert_contains(expected, "drop things; rename room_20270229 to room_b; ");
    assert_string_equal(events_of(of_database), expected);
    assert_string_equal(events_of(of_client), expected);
    assert_string_equal(events_of(of_things),
                        "insert things; update things; delete things; drop things; ");
}

static void a_collections_stream_shows_its_rename_under_the_logical_name(void **state)
{
    live_t *live = *state;
    use_layout(live, "[collection rooms]\nnamespace = @.room*\nkey = uid\nbuckets = 4\n");
    insert_into(live, "room_a", "{'_id': 1, 'uid': 'a'}");
    appshard_collection_t *room =
        appshard_get_collection(live->shard, live->client, live->database, "room_a");
    mongoc_change_stream_t *stream = appshard_collection_watch(room, blank(), opts());
    rename_in(live, live->database, "room_a", "room_b");
    insert_into(live, "room_a", "{'_id': 'end'}");
    assert_string_equal(events_of(stream), "rename room_a to room_b; ");
    appshard_collection_destroy(room);
}

static const char *events_of_cursor(appshard_cursor_t *cursor)
{
    const char *events = "";
    for (int empty = 0; empty < MAX_EMPTY_BATCHES && appshard_cursor_more(cursor);) {
        const bson_t *event;
        if (!appshard_cursor_next(cursor, &event)) {
            empty++;
        } else if (is_last(event)) {
            break;
        } else {
            events = describe(events, event);
        }
    }
    appshard_cursor_destroy(cursor);
    return events;
}

/* Sends the raw command, and reads on with the driver's cursor, as PHP does. */
static const char *events_of_command(live_t *live, const char *database, const bson_t *command)
{
    mongoc_client_session_t *session = mongoc_client_start_session(live->client, NULL, NULL);
    mongoc_server_description_t *server =
        mongoc_client_select_server(live->client, true, NULL, NULL);
    bson_t *in_session = json("{'serverId': %u}", mongoc_server_description_id(server));
    mongoc_server_description_destroy(server);
    assert_true(mongoc_client_session_append(session, in_session, NULL));
    bson_t reply;
    assert_ok(appshard_client_read_command_with_opts(live->shard, live->client, database, command,
                                                     NULL, in_session, &reply, &live->error),
              live->error);
    BCON_APPEND(in_session, "tailable", BCON_BOOL(true), "awaitData", BCON_BOOL(true),
                "maxAwaitTimeMS", BCON_INT32(50));
    const char *events = events_of_cursor(
        appshard_cursor_new_from_command_reply_with_opts(live->client, &reply, in_session));
    mongoc_client_session_destroy(session);
    return events;
}

/* The stream starts at the `operationTime` of a raw insert, which must be that of its event. */
static void a_raw_change_stream_is_watch(void **state)
{
    live_t *live = *state;
    use_layout(live, LAYOUT);
    insert_into(live, "things", "{'_id': 0, 'uid': 'b'}");
    const bson_t *inserted = expect_done(step_through(
        live, json("{'op': 'command', 'doc': {'insert': 'things', 'documents': [{'uid': 'c'}]}}")));
    bson_iter_t time;
    assert_true(bson_iter_init_find(&time, part(inserted, "reply"), "operationTime"));
    uint32_t seconds;
    uint32_t increment;
    bson_iter_timestamp(&time, &seconds, &increment);
    insert_into(live, "room", "{'_id': 1}");
    insert_into(live, "things", "{'_id': 'end'}");

    const char *start =
        text_of("'startAtOperationTime': {'$timestamp': {'t': %u, 'i': %u}}", seconds, increment);
    const char *pipeline =
        text_of("[{'$changeStream': {%s}}, {'$match': {'ns.coll': {'$ne': 'x'}}}]", start);
    assert_string_equal(
        events_of_command(
            live, live->database,
            json("{'aggregate': 'things', 'pipeline': %s, 'cursor': {'batchSize': 0}}", pipeline)),
        "insert things; ");
    assert_string_equal(events_of_cursor(appshard_collection_aggregate(
                            live->things, MONGOC_QUERY_NONE, json("%s", pipeline), opts(), NULL)),
                        "insert things; ");
    assert_string_equal(
        events_of_command(live, live->database,
                          json("{'aggregate': 1, 'pipeline': %s, 'cursor': {}}", pipeline)),
        "insert things; insert room; ");
    assert_string_equal(events_of_command(live, "admin",
                                          json("{'aggregate': 1, 'pipeline': [{'$changeStream': "
                                               "{%s, 'allChangesForCluster': true}}, "
                                               "{'$match': {'ns.db': '%s'}}], 'cursor': {}}",
                                               start, live->database)),
                        "insert things; insert room; ");
}

/* ---- Across switches ---- */

#define BY_DAY "time_field = ts\nperiod = day\nview = yes\n" LOG_AND_QUERY
#define WITH_ANOTHER_TABLE                                                                         \
    "key = uid\nbuckets = 2\n[query things.by_v]\nkey = v\nbuckets = 2\nfields = v\n"
#define IMAGES "'fullDocument': 'required', 'fullDocumentBeforeChange': 'required'"

enum { OF_COLLECTION, OF_DATABASE, OF_CLIENT, SCOPES };

static mongoc_change_stream_t *watch_scope(live_t *live, int scope, const char *options)
{
    const bson_t *given = json("{'maxAwaitTimeMS': 50, %s}", options);
    if (scope == OF_COLLECTION) {
        return appshard_collection_watch(live->things, blank(), given);
    }
    if (scope == OF_CLIENT) {
        return appshard_client_watch(live->shard, live->client,
                                     json("[{'$match': {'ns.db': '%s'}}]", live->database), given);
    }
    mongoc_database_t *database = mongoc_client_get_database(live->client, live->database);
    mongoc_change_stream_t *stream =
        appshard_database_watch(live->shard, live->client, database, blank(), given);
    mongoc_database_destroy(database);
    return stream;
}

static mongoc_change_stream_t *watch_plain(live_t *live, const char *database, const char *options)
{
    mongoc_collection_t *plain = mongoc_client_get_collection(live->client, database, "things");
    mongoc_change_stream_t *stream =
        mongoc_collection_watch(plain, blank(), json("{'maxAwaitTimeMS': 50, %s}", options));
    mongoc_collection_destroy(plain);
    return stream;
}

static const char *last_token(mongoc_change_stream_t *stream, int events)
{
    const bson_t *event = NULL;
    for (int empty = 0; events > 0; empty++) {
        assert_true(empty < MAX_EMPTY_BATCHES);
        events -= mongoc_change_stream_next(stream, &event);
    }
    const char *token = json_text(part(event, "_id"));
    mongoc_change_stream_destroy(stream);
    return token;
}

static void begin_plain_with_images(live_t *live)
{
    on_both_without_library(live, "{'op': 'command', 'doc': {'create': 'things', "
                                  "'changeStreamPreAndPostImages': {'enabled': true}}}");
    on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 0, 'uid': 'old'}}");
    use_layout(live, BY_DAY);
}

static void change_one(live_t *live, int id)
{
    insert_into(live, "things",
                text_of("{'_id': %d, 'uid': 'u%d', 'ts': %s}", id, id, hours_ago(0)));
    expect_same(live,
                json("{'op': 'update_one', 'filter': {'_id': %d}, 'doc': {'$set': {'v': 1}}}", id));
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': %d}}", id - 2));
}

static void migrate(live_t *live, job_fn job, const char *layout)
{
    clock_skip_sleeps(true);
    run_elsewhere(live, job, layout, "{}");
    clock_skip_sleeps(false);
}

static void change_through_every_migration(live_t *live)
{
    change_one(live, 1);
    migrate(live, appshard_admin_adopt, BY_DAY);
    change_one(live, 2);
    migrate(live, appshard_admin_reshard, WITH_ANOTHER_TABLE);
    change_one(live, 3);
    migrate(live, appshard_admin_reshard, BY_DAY);
    change_one(live, 4);
    migrate(live, appshard_admin_reshard, PLAIN_SPLIT);
    change_one(live, 5);
    migrate(live, appshard_admin_unsplit, PLAIN_SPLIT);
    change_one(live, 6);
    insert_into(live, "things", "{'_id': 'end'}");
}

static void open_streams_go_on_through_every_migration_with_their_images(void **state)
{
    live_t *live = *state;
    begin_plain_with_images(live);
    mongoc_change_stream_t *oracle = watch_plain(live, live->oracle_database, IMAGES);
    mongoc_change_stream_t *streams[SCOPES];
    for (int scope = 0; scope < SCOPES; scope++) {
        /* A client's stream would also need the images of the other tests' databases. */
        streams[scope] = watch_scope(live, scope, scope == OF_CLIENT ? "'batchSize': 9" : IMAGES);
    }
    change_through_every_migration(live);
    const char *expected = events_of(oracle);
    assert_contains(expected, "delete things; insert things; update things; delete things; ");
    for (int scope = 0; scope < SCOPES; scope++) {
        assert_string_equal(events_of(streams[scope]), expected);
    }
}

static void a_token_or_a_time_of_the_plain_collection_resumes_after_every_migration(void **state)
{
    live_t *live = *state;
    begin_plain_with_images(live);
    mongoc_change_stream_t *first = watch_plain(live, live->database, "'batchSize': 1");
    mongoc_change_stream_t *ended = watch_plain(live, live->database, "'batchSize': 1");
    insert_into(live, "things", "{'_id': 100}");
    const char *token = last_token(first, 1);
    const bson_t *ping = command_around(live, "admin", json("{'appendOplogNote': 1, 'data': {}}"));
    bson_t *time = blank();
    bson_iter_t at;
    assert_true(bson_iter_init_find(&at, ping, "operationTime"));
    bson_append_iter(time, "startAtOperationTime", -1, &at);
    const char *start = json_text(time);
    mongoc_change_stream_t *oracle = watch_plain(live, live->oracle_database, "'batchSize': 9");
    change_through_every_migration(live);
    const char *expected = events_of(oracle);
    for (int scope = 0; scope < SCOPES; scope++) {
        assert_string_equal(
            events_of(watch_scope(live, scope, text_of("'resumeAfter': %s", token))), expected);
        assert_string_equal(
            events_of(watch_scope(live, scope, text_of("%.*s", (int)strlen(start) - 2, start + 1))),
            expected);
    }
    /* A fence would fail a lookup, so the images stand in. */
    assert_string_equal(
        events_of(watch_scope(live, OF_COLLECTION,
                              text_of("'fullDocument': 'updateLookup', 'resumeAfter': %s", token))),
        expected);
    /* Without the library the adoption showed as a rename and an invalidate, after three changes.
     */
    assert_string_equal(events_of(watch_scope(live, OF_COLLECTION,
                                              text_of("'startAfter': %s", last_token(ended, 5)))),
                        expected + strlen("insert things; update things; "));
}

static void an_adoption_under_another_file_fails_a_stream_that_can_then_resume(void **state)
{
    live_t *live = *state;
    begin_plain_with_images(live);
    mongoc_change_stream_t *first = watch_scope(live, OF_COLLECTION, "'batchSize': 1");
    mongoc_change_stream_t *stream = watch_scope(live, OF_COLLECTION, "'batchSize': 1");
    insert_into(live, "things", "{'_id': 1}");
    const char *token = last_token(first, 1);
    migrate(live, appshard_admin_adopt, PLAIN_SPLIT);
    insert_into(live, "things", "{'_id': 2}");
    insert_into(live, "things", "{'_id': 'end'}");
    assert_contains(events_of(stream),
                    "appshard: the collection was adopted under another shard.ini");
    assert_string_equal(
        events_of(watch_scope(live, OF_COLLECTION, text_of("'resumeAfter': %s", token))),
        "insert things; ");
}

static void a_repair_shows_nothing(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT LOG_AND_QUERY);
    insert_numbered(live, 8);
    expect_done(step_around(
        live, json("{'op': 'insert_one', 'on': 'things_000', 'doc': {'_id': 9, 'uid': 'a'}}")));
    mongoc_change_stream_t *stream = watch_scope(live, OF_DATABASE, "'batchSize': 9");
    assert_int_equal(
        number_at(run_job(live, appshard_admin_repair, "{}"), "found.misplaced_documents"), 1);
    insert_into(live, "things", "{'_id': 'end'}");
    assert_string_equal(events_of(stream), "");
}

static void the_drop_of_a_log_under_its_own_name_invalidates(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_numbered(live, 2);
    mongoc_change_stream_t *stream = watch_scope(live, OF_COLLECTION, "'batchSize': 9");
    expect_same(live, json("{'op': 'drop'}"));
    insert_into(live, "things", "{'_id': 'end'}");
    assert_string_equal(events_of(stream), "drop things; invalidate; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_databases_and_a_clients_stream_show_logical_names_and_no_rows),
        ON_REPLICA_SET(a_collections_stream_shows_its_rename_under_the_logical_name),
        ON_REPLICA_SET(a_raw_change_stream_is_watch),
        ON_REPLICA_SET(open_streams_go_on_through_every_migration_with_their_images),
        ON_REPLICA_SET(a_token_or_a_time_of_the_plain_collection_resumes_after_every_migration),
        ON_REPLICA_SET(an_adoption_under_another_file_fails_a_stream_that_can_then_resume),
        ON_REPLICA_SET(a_repair_shows_nothing),
        ON_REPLICA_SET(the_drop_of_a_log_under_its_own_name_invalidates),
    };
    return RUN_LIVE_TESTS(tests);
}
