/* An id is taken once, though each collection of a split log sees only its own ids. */
#include "support/rival.h"

#define BY_DAY "time_field = ts\nperiod = day\n"
#define DAY(number) "'ts': {'$date': '2024-03-0" #number "T12:00:00Z'}"
#define BY_ID "[query things.by_id]\nkey = _id\nbuckets = 8\nhash = xxh3\nfields = v\n"

enum { DUPLICATE_KEY = 11000, RACED_IDS = 25 };

static void expect_same_documents(live_t *live)
{
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
}

static void an_id_of_another_period_is_a_duplicate(void **state)
{
    static const char *const IDS[] = {"'e'", "7", "{'k': 1}",
                                      "{'$oid': '65e1c3c00000000000000001'}"};
    static const char *const WRITES[][2] = {
        {"'insert_one', 'doc': ", ""},
        {"'insert_many', 'docs': [{'_id': 'before', " DAY(3) "}, ", ", {'_id': 'after'}]"},
        {"'insert_many', 'opts': {'ordered': false}, 'docs': [", ", {'_id': 'after'}]"},
        {"'replace_one', 'opts': {'upsert': true}, 'filter': {'v': -1}, 'doc': ", ""}};
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    for (size_t i = 0; i < COUNT_OF(IDS) * COUNT_OF(WRITES); i++) {
        const char *id = IDS[i % COUNT_OF(IDS)];
        const char *const *write = WRITES[i / COUNT_OF(IDS)];
        insert_all(live, text_of("[{'_id': %s, 'uid': 'a', " DAY(1) "}]", id));
        const bson_t *result =
            expect_same(live, json("{'op': %s{'_id': %s, 'uid': '%c', " DAY(2) "}%s}", write[0], id,
                                   "ab"[i / 2 % 2], write[1]));
        assert_int_equal(number_at(result, "code"), DUPLICATE_KEY);
        expect_same_documents(live);
        expect_same(live, json("{'op': 'delete_many'}"));
    }
    expect_clean(live);
}

static void a_batch_cannot_repeat_an_id_in_two_periods(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    for (int ordered = 0; ordered < 2; ordered++) {
        expect_same(live,
                    json("{'op': 'insert_many', 'opts': {'ordered': %s}, 'docs': [{'_id': 1, " DAY(
                             2) "}, {'_id': 2}, {'_id': 1.0, " DAY(1) "}, {'_id': 3}]}",
                         ordered ? "true" : "false"));
        expect_same_documents(live);
        expect_same(live, json("{'op': 'delete_many'}"));
    }
    expect_clean(live);
}

static _Atomic int stored;

static void insert_ids_on_own_day(const side_t *side, int number)
{
    for (int id = 0; id < RACED_IDS; id++) {
        const bson_t *result = rival_step(
            side, json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': 'u%d', 'ts': {'$date': "
                       "'2024-03-0%dT12:00:00Z'}}}",
                       id, number, number + 1));
        stored += number_at(result, "ok") || number_at(result, "code") != DUPLICATE_KEY;
    }
}

static void racing_inserts_store_each_id_once(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    stored = 0;
    run_rivals(live, BY_DAY LOG_AND_QUERY, 4, insert_ids_on_own_day);
    assert_int_equal(stored, RACED_IDS);
    assert_int_equal(count_of(live, "things"), RACED_IDS);
    expect_clean(live);
}

static void ids_that_the_collation_holds_equal_are_duplicates(void **state)
{
    static const char *const LAYOUTS[] = {PLAIN_SPLIT BY_ID,
                                          "key = _id\nbuckets = 8\nhash = xxh3\n", BY_DAY};
    static const char *const WRITES[] = {
        "'insert_one', 'doc': {'_id': 'AB', 'uid': 'b', " DAY(2) "}",
        "'insert_one', 'doc': {'_id': 'Ab', 'uid': 'a', " DAY(2) "}",
        "'insert_many', 'opts': {'ordered': false}, 'docs': [{'_id': 'cd', " DAY(
            1) "}, "
               "{'_id': 'aB'}, {'_id': 'CD', 'uid': 'c', " DAY(2) "}, {'_id': 'ef'}]",
        "'update_one', 'opts': {'upsert': true}, 'filter': {'_id': 'EF', 'v': 9}, "
        "'doc': {'$set': {'uid': 'd', " DAY(3) "}}"};
    live_t *live = *state;
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++) {
        use_layout(live, LAYOUTS[i]);
        expect_done(expect_same(live, json("{'op': 'command', 'doc': {'create': 'things', "
                                           "'collation': {'locale': 'en', 'strength': 2}}}")));
        insert_all(live, "[{'_id': 'ab', 'uid': 'a', " DAY(1) "}]");
        for (size_t w = 0; w < COUNT_OF(WRITES); w++) {
            const bson_t *result = expect_same(live, json("{'op': %s}", WRITES[w]));
            assert_int_equal(number_at(result, "code"), DUPLICATE_KEY);
            expect_same_documents(live);
        }
        expect_done(expect_same(live, json("{'op': 'drop'}")));
    }
}

static void a_document_with_a_huge_key_can_be_changed_and_deleted(void **state)
{
    static const char *const LAYOUTS[] = {BY_DAY LOG_AND_QUERY, PLAIN_SPLIT};
    live_t *live = *state;
    for (size_t i = 0; i < 2 * COUNT_OF(LAYOUTS); i++) {
        use_layout(live, LAYOUTS[i / 2]);
        insert_all(live, text_of("[{'_id': 1, 'uid': '%09000000d', " DAY(1) "}]", 0));
        expect_done(expect_same(
            live, json("{'op': 'update_one', 'filter': {'_id': 1}, 'doc': {'$set': {'v': 1}}}")));
        expect_done(expect_same(live, json("{'op': '%s', 'filter': {'_id': 1}}",
                                           i % 2 ? "delete_many" : "delete_one")));
        assert_int_equal(count_of(live, "things"), 0);
        expect_clean(live);
        expect_done(expect_same(live, json("{'op': 'drop'}")));
        json_release();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(an_id_of_another_period_is_a_duplicate),
        ON_BOTH(a_batch_cannot_repeat_an_id_in_two_periods),
        ON_BOTH(racing_inserts_store_each_id_once),
        ON_REPLICA_SET(ids_that_the_collation_holds_equal_are_duplicates),
        ON_BOTH(a_document_with_a_huge_key_can_be_changed_and_deleted),
    };
    return RUN_LIVE_TESTS(tests);
}
