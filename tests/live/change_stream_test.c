/* Each way to open a change stream shows the events of plain collections. */
#include "support/live.h"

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
    return text_of("%s%s %s%s; ", events, string_at(event, "operationType"),
                   string_at(event, "ns.coll"), to);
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

static void a_reshard_ends_a_stream_whatever_it_filters_and_a_new_one_goes_on(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_into(live, "things", "{'_id': 1, 'uid': 'a'}");
    const char *inserts = "[{'$match': {'operationType': 'insert'}}]";
    mongoc_change_stream_t *of_things =
        appshard_collection_watch(live->things, json("%s", inserts), opts());
    mongoc_change_stream_t *of_database = watch_database(live, live->database, inserts);
    use_layout(live, "key = uid\nbuckets = 2\n" LOG_AND_QUERY);
    run_job(live, appshard_admin_reshard, "{}");
    assert_contains(events_of(of_things), "was resharded");
    assert_contains(events_of(of_database), "was resharded");

    of_database = watch_database(live, live->database, "[]");
    run_job(live, appshard_admin_reshard, "{'cleanUp': true}");
    insert_into(live, "things", "{'_id': 2, 'uid': 'a'}");
    insert_into(live, "things", "{'_id': 'end'}");
    assert_string_equal(events_of(of_database), "insert things; ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_databases_and_a_clients_stream_show_logical_names_and_no_rows),
        ON_REPLICA_SET(a_collections_stream_shows_its_rename_under_the_logical_name),
        ON_REPLICA_SET(a_raw_change_stream_is_watch),
        ON_REPLICA_SET(a_reshard_ends_a_stream_whatever_it_filters_and_a_new_one_goes_on),
    };
    return RUN_LIVE_TESTS(tests);
}
