/* A query table enforces a unique index that the collections of a split log cannot. */
#include "base/clock.h"
#include "support/rival.h"

#define BY_EMAIL "[query things.by_email]\nkey = email\nbuckets = 4\nfields = email, v\n"
#define UNIQUE_EMAIL "{'key': {'email': 1}, 'name': 'email_1', 'unique': true}"
#define ANN_AND_BOB                                                                                \
    "[{'_id': 1, 'uid': 'a', 'email': 'ann'}, {'_id': 2, 'uid': 'b', 'email': 'bob'}]"
#define SECOND_ANN "{'op': 'insert_one', 'doc': {'_id': 9, 'uid': 'c', 'email': 'ann'}}"

enum { DUPLICATE_KEY = 11000 };

static const bson_t *create_index(const char *index)
{
    return json("{'op': 'command', 'doc': {'createIndexes': 'things', 'indexes': [%s]}}", index);
}

static int64_t stored_format(live_t *live)
{
    return number_at(item(stored_in(live, "appshard_layouts"), 0), "format");
}

static void expect_duplicate(live_t *live, const char *step)
{
    assert_non_null(
        strstr(json_text(expect_same(live, json("%s", step))), "index: email_1 dup key"));
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
}

static void each_kind_of_write_gets_the_plain_collections_error(void **state)
{
    live_t *live = *state;
    use_layout(live, "atomic_inserts = no\n" PLAIN_SPLIT BY_EMAIL);
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    expect_same(live, json("{'op': 'command', 'doc': {'listIndexes': 'things'}}"));
    insert_all(live, ANN_AND_BOB);
    static const char *const STEPS[] = {
        SECOND_ANN,
        "{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$set': {'email': 'ann'}}}",
        "{'op': 'update_many', 'filter': {'uid': 'b'}, 'doc': {'$set': {'email': 'ann'}}}",
        "{'op': 'replace_one', 'filter': {'_id': 2}, 'doc': {'uid': 'd', 'email': 'ann'}}",
        "{'op': 'find_and_modify', 'filter': {'_id': 2}, 'doc': {'$set': {'email': 'ann'}}}",
        "{'op': 'update_one', 'filter': {'uid': 'c'}, 'doc': {'$set': {'email': 'ann'}}, "
        "'opts': {'upsert': true}}",
        "{'op': 'transaction', 'commit': true, 'steps': [" SECOND_ANN "]}",
        "{'op': 'insert_many', 'docs': [{'_id': 3, 'uid': 'c', 'email': 'cy'}, {'_id': 4, 'uid': "
        "'d', 'email': 'cy'}, {'_id': 5, 'uid': 'a', 'email': 'di'}]}",
        "{'op': 'insert_many', 'opts': {'ordered': false}, 'docs': [{'_id': 6, 'uid': 'c'}, "
        "{'_id': 7, 'uid': 'd', 'email': null}, {'_id': 8, 'uid': 'a', 'email': 'di'}]}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        expect_duplicate(live, STEPS[i]);
    }
    expect_done(expect_same(live, json("{'op': 'delete_one', 'filter': {'email': 'ann'}}")));
    expect_done(expect_same(live, json(SECOND_ANN)));
    expect_clean(live);
}

static void a_partial_index_takes_only_its_own_documents(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    const bson_t *on_uncopied = create_index(
        "{'key': {'email': 1}, 'name': 'i', 'unique': true, 'partialFilterExpression': {'w': 1}}");
    expect_refusal(step_through(live, on_uncopied), APPSHARD_ERROR_REFUSED,
                   "key = email\nfields = email, w");
    expect_done(expect_same(
        live, create_index("{'key': {'email': 1}, 'name': 'email_1', 'unique': true, "
                           "'partialFilterExpression': {'$and': [{'v': {'$gt': 0}}]}}")));
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'email': 'x', 'v': 1}, "
                     "{'_id': 2, 'uid': 'b', 'email': 'x', 'v': 0}]");
    expect_duplicate(live, "{'op': 'update_one', 'filter': {'_id': 2}, 'doc': {'$inc': {'v': 1}}}");
}

static void a_bulk_meets_the_index_at_each_statement(void **state)
{
    static const char *const EMAILS[][2] = {{"bob", "cy"}, {"bob", "ann"}, {"cy", "ann"}};
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    for (size_t i = 0; i < 2 * COUNT_OF(EMAILS); i++) {
        insert_all(live, ANN_AND_BOB);
        const char *update = "'op': 'update_one', 'doc': {'$set': {'email'";
        expect_same(live, json("{'op': 'bulk', 'opts': {'ordered': %s}, 'steps': [{%s: '%s'}}, "
                               "'filter': {'_id': 1}}, {%s: '%s'}}, 'filter': {'_id': 2}}]}",
                               i % 2 ? "true" : "false", update, EMAILS[i / 2][0], update,
                               EMAILS[i / 2][1]));
        expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
        expect_clean(live);
        expect_same(live, json("{'op': 'delete_many'}"));
    }
}

/* Whatever stands in for a missing row must not collide on the unique index. */
static void documents_whose_rows_are_missing_can_be_deleted(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "[query things.by_email]\nkey = email\nbuckets = 2\n"
                                 "fields = email\n");
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    insert_all(live, "[{'_id': 1, 'uid': 'a', 'email': 'b'}, {'_id': 2, 'uid': 'a', 'email': 'd'}, "
                     "{'_id': 3, 'uid': 'a', 'email': 'f'}, {'_id': 4, 'uid': 'b'}]");
    const bson_t *removed = step_around(
        live, json("{'op': 'delete_one', 'on': 'things_by_email_000', 'filter': {'_id': 1}}"));
    assert_int_equal(number_at(removed, "reply.deletedCount"), 1);
    expect_done(expect_same(live, json("{'op': 'delete_many', 'filter': {'uid': 'a'}}")));
    expect_clean(live);
}

static void the_section_that_a_refusal_shows_is_enough(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT);
    insert_all(live, ANN_AND_BOB);
    const bson_t *refused = step_through(live, create_index(UNIQUE_EMAIL));
    expect_refusal(refused, APPSHARD_ERROR_REFUSED, "[query things.unique_email]");
    use_layout(live, text_of(PLAIN_SPLIT "%s\n", strchr(string_at(refused, "message"), '[')));
    run_job(live, appshard_admin_reshard, "{}");
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    expect_duplicate(live, SECOND_ANN);
}

static void the_index_raises_the_format_for_good(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    insert_all(live, ANN_AND_BOB);
    expect_done(expect_same(live, json(SECOND_ANN)));
    assert_int_equal(number_at(expect_same(live, create_index(UNIQUE_EMAIL)), "code"),
                     DUPLICATE_KEY);
    expect_same(live, json("{'op': 'command', 'doc': {'listIndexes': 'things'}}"));
    expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': 9}}"));
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    assert_int_equal(stored_format(live), 2);
    expect_done(expect_same(live, json("{'op': 'drop_index', 'name': 'email_1'}")));
    assert_int_equal(stored_format(live), 2);
    expect_done(expect_same(live, json(SECOND_ANN)));
    expect_clean(live);
}

static void a_process_that_went_log_first_learns_of_the_index(void **state)
{
    live_t *live = *state;
    static const char LAYOUT[] = "atomic_inserts = no\n" PLAIN_SPLIT BY_EMAIL;
    use_layout(live, LAYOUT);
    const side_t rival = rival_open(live, LAYOUT);
    expect_done(rival_step(&rival, json(SECOND_ANN)));
    expect_done(rival_step(&rival, json("{'op': 'delete_many'}")));
    insert_all(live, ANN_AND_BOB);
    expect_done(step_through(live, create_index(UNIQUE_EMAIL)));
    assert_int_equal(number_at(rival_step(&rival, json(SECOND_ANN)), "code"), DUPLICATE_KEY);
    rival_close(&rival);
    assert_int_equal(count_of(live, "things"), 2);
    expect_clean(live);
}

static void claim_each_address(const side_t *rival, int number)
{
    for (int i = 0; i < 25; i++) {
        rival_step(rival,
                   json("{'op': 'insert_one', 'doc': {'uid': 'u%d', 'email': 'e%d'}}", number, i));
    }
}

static void racing_writers_store_each_value_once(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    expect_done(step_through(live, create_index(UNIQUE_EMAIL)));
    run_rivals(live, PLAIN_SPLIT BY_EMAIL, 4, claim_each_address);
    assert_int_equal(count_of(live, "things"), 25);
    expect_clean(live);
}

static void a_reshard_hands_the_index_to_the_query_table_and_back(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_EMAIL);
    expect_done(expect_same(live, create_index(UNIQUE_EMAIL)));
    insert_all(live, ANN_AND_BOB);
    assert_int_equal(stored_format(live), 1);
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    run_job(live, appshard_admin_reshard, "{}");
    assert_int_equal(stored_format(live), 3);
    expect_duplicate(live, SECOND_ANN);
    use_layout(live, "key = email\nbuckets = 2\n");
    run_job(live, appshard_admin_reshard, "{}");
    assert_int_equal(stored_format(live), 3);
    expect_duplicate(live, SECOND_ANN);
    expect_clean(live);
}

static void an_adoption_carries_the_index(void **state)
{
    live_t *live = *state;
    const bson_t *steps[] = {create_index(UNIQUE_EMAIL),
                             json("{'op': 'insert_many', 'docs': " ANN_AND_BOB "}")};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        expect_done(step_around(live, steps[i]));
        expect_done(step_on_oracle(live, steps[i]));
    }
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    run_job(live, appshard_admin_adopt, "{}");
    assert_int_equal(stored_format(live), 3);
    expect_duplicate(live, SECOND_ANN);
    expect_clean(live);
}

static void without_transactions_the_index_is_refused(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    insert_all(live, ANN_AND_BOB);
    expect_refusal(step_through(live, create_index(UNIQUE_EMAIL)), APPSHARD_ERROR_REFUSED,
                   "needs transactions");
    /* A dump of a replica set brings such a record. */
    expect_done(step_around(
        live, json("{'op': 'update_one', 'on': 'appshard_layouts', 'filter': {'_id': 'things'}, "
                   "'doc': {'$set': {'format': 2, 'indexes': [" UNIQUE_EMAIL "]}}}")));
    use_layout(live, PLAIN_SPLIT BY_EMAIL);
    expect_refusal(step_through(live, json(SECOND_ANN)), APPSHARD_ERROR_REFUSED,
                   "needs transactions");
    expect_refusal(
        step_through(live, json("{'op': 'update_one', 'doc': {'$set': {'email': 'ann'}}}")),
        APPSHARD_ERROR_REFUSED, "needs transactions");
    expect_done(expect_same(live, json("{'op': 'delete_one', 'filter': {'email': 'bob'}}")));
    expect_same(live, json("{'op': 'find'}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(each_kind_of_write_gets_the_plain_collections_error),
        ON_REPLICA_SET(a_partial_index_takes_only_its_own_documents),
        ON_REPLICA_SET(a_bulk_meets_the_index_at_each_statement),
        ON_REPLICA_SET(documents_whose_rows_are_missing_can_be_deleted),
        ON_REPLICA_SET(the_section_that_a_refusal_shows_is_enough),
        ON_REPLICA_SET(the_index_raises_the_format_for_good),
        ON_REPLICA_SET(a_process_that_went_log_first_learns_of_the_index),
        ON_REPLICA_SET(racing_writers_store_each_value_once),
        ON_REPLICA_SET(a_reshard_hands_the_index_to_the_query_table_and_back),
        ON_REPLICA_SET(an_adoption_carries_the_index),
        ON_STANDALONE(without_transactions_the_index_is_refused),
    };
    clock_skip_sleeps(true);
    return RUN_LIVE_TESTS(tests);
}
