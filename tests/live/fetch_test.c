/* A rival writes between the two steps of a fetch: the id query, and the read of the log. */
#include "support/live.h"
#include "support/results.h"

#define BY_UID "'filter': {'uid': 'a'}"
#define ID_QUERY "find things_by_uid_001"

static struct {
    side_t side;
    int turns; /* It writes before each of so many reads of the log. */
    int last_id;
    void (*write)(void);
} rival;

static void rival_step(const bson_t *step)
{
    expect_done(run_on_library(&rival.side, step));
}

static void add_document(void)
{
    rival.last_id++;
    rival_step(json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': 'a', 'on': true, 'k': 'a'}}",
                    rival.last_id));
}

/* The uid has a match at every moment of this write, and of the next two. */
static void replace_document(void)
{
    add_document();
    rival_step(json("{'op': 'delete_one', 'filter': {'_id': %d}}", rival.last_id - 1));
}

static void switch_document_off(void)
{
    add_document();
    rival_step(json("{'op': 'update_one', 'filter': {'_id': %d}, 'doc': {'$set': {'on': false}}}",
                    rival.last_id - 1));
}

static void move_document(void)
{
    rival_step(json("{'op': 'update_one', " BY_UID ", 'doc': {'$set': {'k': 'b'}}}"));
}

static void write_before_log_read(live_t *live, const char *name)
{
    const bson_t *command = item(live->commands, bson_count_keys(live->commands) - 1);
    const char *collection = string_at(command, name);
    const bool is_on_log =
        collection && strstr(collection, "things") && !strstr(collection, "by_uid");
    if (is_on_log && rival.turns > 0) {
        rival.turns--;
        rival.write();
    }
}

static live_t *set_up(void **state, const char *layout)
{
    live_t *live = *state;
    use_layout(live, layout);
    run_job(live, appshard_admin_init, "{}");
    appshard_destroy(rival.side.shard);
    mongoc_client_destroy(rival.side.client);
    rival.side = (side_t){run_on_library, mongoc_client_new(live->uri), live->database,
                          shard_with(live, layout), NULL};
    rival.turns = 0;
    rival.last_id = 0;
    add_document();
    expect_done(step_through(live, json("{'op': 'find'}")));
    live->before_command = write_before_log_read;
    return live;
}

static const bson_t *race(live_t *live, void (*write)(void), int turns, const char *step)
{
    rival.write = write;
    rival.turns = turns;
    commands_forget(live);
    const bson_t *result = step_through(live, json("%s", step));
    rival.turns = 0;
    return expect_done(result);
}

/* The oracle gets the documents as the rival has left them. */
static void expect_answer_after(live_t *live, void (*write)(void), const char *step)
{
    const bson_t *result = race(live, write, 1, step);
    const bson_t *stored = part(step_through(live, json("{'op': 'find'}")), "docs");
    step_on_oracle(live, json("{'op': 'delete_many'}"));
    step_on_oracle(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(stored))));
    const bson_t *expected = step_on_oracle(live, json("%s", step));
    assert_string_equal(answer_text(json("%s", step), result),
                        answer_text(json("%s", step), expected));
}

static void a_read_gives_an_answer_that_was_true(void **state)
{
    static const char *const READS[] = {
        "{'op': 'find', " BY_UID "}",
        "{'op': 'find', " BY_UID ", 'opts': {'limit': 1}}",
        "{'op': 'aggregate', 'pipeline': [{'$match': {'uid': 'a'}}, {'$group': {'_id': '$on'}}]}",
        "{'op': 'count_documents', 'filter': {'uid': 'a', 'on': true}}",
        "{'op': 'command', 'doc': {'find': 'things', " BY_UID "}}",
        "{'op': 'command', 'doc': {'find': 'things', " BY_UID ", 'batchSize': 0}}",
        "{'op': 'command', 'doc': {'count': 'things', 'query': {'uid': 'a', 'on': true}}}",
        "{'op': 'command', 'doc': {'distinct': 'things', 'key': 'on', 'query': {'uid': 'a'}}}",
    };
    live_t *live = set_up(state, LOG_AND_QUERY);
    for (size_t i = 0; i < COUNT_OF(READS); i++) {
        expect_answer_after(live, replace_document, READS[i]);
    }
    expect_answer_after(live, switch_document_off,
                        "{'op': 'find', 'filter': {'uid': 'a', 'on': true}}");
    expect_answer_after(live, replace_document,
                        "{'op': 'find', " BY_UID ", 'opts': {'sort': {'on': -1}, 'limit': 1}}");
    expect_answer_after(live, replace_document,
                        "{'op': 'find', " BY_UID ", 'opts': {'batchSize': 1}}");
}

static void a_read_follows_a_document_that_moves(void **state)
{
    live_t *live = set_up(state, "key = k\nbuckets = 2\n" LOG_AND_QUERY);
    expect_answer_after(live, move_document, "{'op': 'find', " BY_UID "}");
}

static void a_write_finds_the_match_that_was_always_there(void **state)
{
    live_t *live = set_up(state, LOG_AND_QUERY);
    const char *update = "{'op': 'update_one', " BY_UID ", 'doc': {'$inc': {'v': 1}}}";
    assert_int_equal(number_at(race(live, replace_document, 1, update), "reply.matchedCount"), 1);
    const char *erase = "{'op': 'delete_many', " BY_UID "}";
    assert_int_equal(number_at(race(live, replace_document, 1, erase), "reply.deletedCount"), 1);
}

static void a_rival_that_never_rests_does_not_hold_a_read_up(void **state)
{
    live_t *live = set_up(state, LOG_AND_QUERY);
    const bson_t *result = race(live, replace_document, 100, "{'op': 'find', " BY_UID "}");
    assert_int_equal(bson_count_keys(part(result, "docs")), 1);
    assert_int_equal(number_at(result, "docs.0._id"), rival.last_id);

    add_document();
    race(live, add_document, 100,
         "{'op': 'find', " BY_UID ", 'opts': {'sort': {'on': 1}, 'skip': 1}}");
    assert_string_equal(commands_sent(live),
                        ID_QUERY ", find things, " ID_QUERY ", find things, " ID_QUERY);
}

static void an_answer_that_proves_itself_takes_two_commands(void **state)
{
    static const char *const READS[] = {
        "{'op': 'find', " BY_UID "}",
        "{'op': 'find', " BY_UID ", 'opts': {'sort': {'on': 1}}}",
        "{'op': 'find', " BY_UID ", 'opts': {'limit': 1}}",
        "{'op': 'find', 'filter': {'uid': 'e'}}",
        "{'op': 'count_documents', 'filter': {'uid': 'a', 'on': true}}",
        "{'op': 'command', 'doc': {'find': 'things', " BY_UID "}}",
        "{'op': 'command', 'doc': {'count': 'things', 'query': {'uid': 'a', 'on': true}}}",
    };
    live_t *live = set_up(state, LOG_AND_QUERY);
    for (size_t i = 0; i < COUNT_OF(READS); i++) {
        race(live, add_document, 1, READS[i]);
        /* An empty answer also reads the record, if the lease has run out. */
        const bool read_record = strstr(commands_sent(live), "appshard_layouts") != NULL;
        assert_int_equal(bson_count_keys(live->commands), read_record ? 3 : 2);
    }
}

static void a_page_under_a_collation_tells_equal_ids_apart(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    insert_all(live,
               "[{'_id': 'a', 'uid': 1, 'v': 1, 'w': 1}, {'_id': 'A', 'uid': 1, 'v': 2, 'w': 2}]");
    expect_same(live,
                json("{'op': 'find', 'filter': {'uid': 1}, 'opts': {'sort': {'v': 1}, "
                     "'skip': 1, 'limit': 1, 'collation': {'locale': 'en', 'strength': 2}}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(a_page_under_a_collation_tells_equal_ids_apart),
        ON_BOTH(a_read_gives_an_answer_that_was_true),
        ON_REPLICA_SET(a_read_follows_a_document_that_moves),
        ON_STANDALONE(a_write_finds_the_match_that_was_always_there),
        ON_STANDALONE(a_rival_that_never_rests_does_not_hold_a_read_up),
        ON_STANDALONE(an_answer_that_proves_itself_takes_two_commands),
    };
    live_begin();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    appshard_destroy(rival.side.shard);
    mongoc_client_destroy(rival.side.client);
    return live_end(failures);
}
