/* A write changes each document that matches throughout exactly once, whenever another caller moves
 * documents between collections. */
#include "base/clock.h"
#include "base/pause_point.h"
#include "support/rival.h"

#define BY_DAY "time_field = ts\nperiod = day\n"
#define DAY(number) "{'$date': '2024-03-0" #number "T12:00:00Z'}"

enum { DOCUMENTS = 6 };

static struct {
    side_t side;
    const char *updates[2]; /* They take the documents with an even id, and the others. */
    int commands_to_wait;
    bool has_moved;
} mover;

static void move_documents(void)
{
    for (int id = 0; id < DOCUMENTS; id++) {
        expect_done(rival_step(&mover.side,
                               json("{'op': 'update_one', 'filter': {'_id': %d}, 'doc': {'$set': "
                                    "%s}}",
                                    id, mover.updates[id % 2])));
    }
    mover.has_moved = true;
}

/* Once a transaction has written, it holds its documents, and the mover would have to wait. */
static void move_before_command(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    if (--mover.commands_to_wait == 0) {
        live->before_command = NULL;
        move_documents();
    } else if (has(command, "autocommit") &&
               (strcmp(name, "update") == 0 || strcmp(name, "delete") == 0 ||
                strcmp(name, "findAndModify") == 0)) {
        live->before_command = NULL;
    }
}

/* The two halves of the documents change places, so one moves against the order of any search. */
static void fill(live_t *live, const char *first, const char *second)
{
    expect_done(expect_same(live, json("{'op': 'delete_many'}")));
    for (int id = 0; id < DOCUMENTS; id++) {
        bson_t *doc = json("%s", id % 2 ? first : second);
        BCON_APPEND(doc, "_id", BCON_INT32(id), "channel", "web", "v", BCON_INT32(id));
        expect_done(
            expect_same(live, keep(BCON_NEW("op", "insert_one", "doc", BCON_DOCUMENT(doc)))));
    }
    mover.updates[0] = first;
    mover.updates[1] = second;
    mover.has_moved = false;
}

static void expect_same_documents(live_t *live)
{
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}, "
                           "'projection': {'v': 1, 'w': 1}}}"));
}

static void check_at_each_command(live_t *live, const char *layout, const char *const places[2],
                                  const char *key)
{
    const char *const writes[] = {
        text_of("'delete_many', 'filter': {%s}", key),
        text_of("'update_many', 'filter': {%s}, 'doc': {'$inc': {'w': 1}}", key),
        text_of("'update_many', 'filter': {%s}, 'doc': {'$inc': {'v': 1}}", key),
        "'delete_many', 'filter': {'channel': 'web'}",
        "'update_many', 'filter': {'channel': 'web'}, 'doc': {'$inc': {'w': 1}}",
        text_of("'update_one', 'filter': {'v': 2, %s}, 'doc': {'$inc': {'w': 1}}", key),
        text_of("'delete_one', 'filter': {'v': 3, 'channel': 'web', %s}", key),
        "'update_one', 'filter': {'v': 2}, 'doc': {'$inc': {'w': 1}}",
        "'update_one', 'filter': {'v': 3}, 'doc': {'$inc': {'w': 1}}, 'opts': {'upsert': true}"};
    use_layout(live, layout);
    mover.side = rival_open(live, layout);
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        int position = 0;
        do {
            fill(live, places[0], places[1]);
            const bson_t *step = json("{'op': %s}", writes[i]);
            const bson_t *expected = step_on_oracle(live, step);
            mover.commands_to_wait = ++position;
            commands_forget(live);
            live->before_command = move_before_command;
            const bson_t *result = step_through(live, step);
            live->before_command = NULL;
            assert_string_equal(json_text(result), json_text(expected));
            expect_same_documents(live);
        } while (mover.has_moved);
        assert_true(position > 1);
    }
    rival_close(&mover.side);
    expect_clean(live);
}

static void beside_moves_between_periods(void **state)
{
    const char *const places[] = {"{'uid': 'a', 'ts': " DAY(1) "}",
                                  "{'uid': 'a', 'ts': " DAY(2) "}"};
    check_at_each_command(*state, BY_DAY LOG_AND_QUERY, places, "'uid': 'a'");
}

static void beside_moves_between_buckets(void **state)
{
    const char *const places[] = {"{'uid': 'a'}", "{'uid': 'b'}"};
    check_at_each_command(*state, PLAIN_SPLIT, places, "'uid': {'$in': ['a', 'b']}");
}

static void beside_moves_of_rows(void **state)
{
    const char *const places[] = {"{'uid': 'a'}", "{'uid': 'b'}"};
    check_at_each_command(*state, LOG_AND_QUERY, places, "'uid': {'$in': ['a', 'b']}");
}

static void move_after_listing(pause_point_t point)
{
    if (point == PAUSE_AFTER_LISTING) {
        move_documents();
    }
}

/* The documents are too large for one transaction, so the write lists them first. */
static void a_listed_document_is_followed_to_a_new_period(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    mover.side = rival_open(live, BY_DAY LOG_AND_QUERY);
    fill(live, "{'uid': 'a', 'ts': " DAY(2) "}", "{'uid': 'a', 'ts': " DAY(3) "}");
    expect_done(expect_same(
        live, json("{'op': 'update_many', 'doc': {'$set': {'big': '%03000000d'}}}", 0)));
    mover.updates[0] = "{'ts': " DAY(1) "}";
    mover.updates[1] = "{'ts': " DAY(4) "}";
    pause_handler = move_after_listing;
    expect_same(live, json("{'op': 'update_many', 'filter': {'channel': 'web'}, "
                           "'doc': {'$inc': {'v': 1}}}"));
    pause_handler = NULL;
    assert_true(mover.has_moved);
    expect_same_documents(live);
    rival_close(&mover.side);
    expect_clean(live);
}

static int searches_to_fail;

/* The server answers so where a transaction has outlasted its lifetime. */
static void fail_or_move_before_search(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    if (strcmp(name, "find") != 0 || !has(command, "autocommit") ||
        strcmp(string_at(command, "find"), "things_20240302") != 0) {
        return;
    }
    if (searches_to_fail-- > 0) {
        clock_step_milliseconds(1100);
        assert_true(mongoc_client_command_simple(
            mover.side.client, "admin",
            json("{'configureFailPoint': 'failCommand', 'mode': {'times': 1}, "
                 "'data': {'failCommands': ['find'], 'errorCode': 251}}"),
            NULL, NULL, NULL));
    } else if (searches_to_fail == -2) {
        move_documents();
    }
}

/* Six failures leave slices of three documents, and the mover comes between the first two. */
static void a_search_that_outlasts_its_transaction_goes_on_in_slices(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    mover.side = rival_open(live, BY_DAY LOG_AND_QUERY);
    fill(live, "{'uid': 'a', 'ts': " DAY(1) "}", "{'uid': 'a', 'ts': " DAY(2) "}");
    insert_all(live, "[{'_id': 'text', 'channel': 'web'}, {'_id': {'a': 1}, 'channel': 'web'}]");
    const bson_t *step = json("{'op': 'update_many', 'filter': {'channel': 'web'}, "
                              "'doc': {'$inc': {'v': 1}}}");
    const bson_t *expected = step_on_oracle(live, step);
    searches_to_fail = 6;
    commands_forget(live);
    live->before_command = fail_or_move_before_search;
    assert_string_equal(json_text(step_through(live, step)), json_text(expected));
    live->before_command = NULL;
    assert_true(mover.has_moved);
    expect_same_documents(live);
    rival_close(&mover.side);
    expect_clean(live);
}

static void move_before_rows_are_read(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    if (strcmp(name, "find") == 0 && strstr(string_at(command, "find"), "by_uid")) {
        live->before_command = NULL;
        move_documents();
    }
}

/* If recovery wrote such a row from an older read, a write by key could miss its document. */
static void recovery_leaves_the_row_of_a_moving_document_alone(void **state)
{
    live_t *live = *state;
    const char *layout = "atomic_inserts = no\n" BY_DAY LOG_AND_QUERY;
    use_layout(live, layout);
    mover.side = rival_open(live, layout);
    expect_done(rival_step(&mover.side, json("{'op': 'delete_many'}")));
    fill(live, "{'uid': 'a', 'ts': " DAY(1) "}", "{'uid': 'a', 'ts': " DAY(2) "}");
    use_layout(live, layout);
    commands_forget(live);
    live->before_command = move_before_rows_are_read;
    expect_done(step_through(live, json("{'op': 'delete_one', 'filter': {'_id': 'none'}}")));
    assert_true(mover.has_moved);
    assert_null(strstr(commands_sent(live), "update things_by_uid"));
    rival_close(&mover.side);
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(beside_moves_between_periods),
        ON_REPLICA_SET(beside_moves_between_buckets),
        ON_REPLICA_SET(beside_moves_of_rows),
        ON_REPLICA_SET(a_listed_document_is_followed_to_a_new_period),
        ON_REPLICA_SET(a_search_that_outlasts_its_transaction_goes_on_in_slices),
        ON_REPLICA_SET(recovery_leaves_the_row_of_a_moving_document_alone),
    };
    return RUN_LIVE_TESTS(tests);
}
