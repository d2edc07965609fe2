/* Dates that come from outside make a bounded number of periods, at a cost that follows them. */
#include "support/migration.h"

#define BY_DAY "time_field = ts\nperiod = day\nview = yes\n"
#define THREE_STRAYS BY_DAY "retain = 2d\nmax_stray_periods = 3\n"

static const bson_t *insert_days(live_t *live, int first, int count, bool ordered)
{
    bson_t *docs = blank();
    for (int day = first; day < first + count; day++) {
        push(docs, json("{'day': %d, 'ts': %s}", day, hours_ago((int64_t)day * -24)));
    }
    push(docs, json("{'day': 0, 'ts': %s}", hours_ago(0)));
    return step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs), "opts",
                                            "{", "ordered", BCON_BOOL(ordered), "}")));
}

static int64_t recorded_days(live_t *live)
{
    return bson_count_keys(part(stored_record(live), "periods.day"));
}

static void a_document_past_the_limit_gets_a_write_error(void **state)
{
    live_t *live = *state;
    use_layout(live, THREE_STRAYS);
    const bson_t *result = insert_days(live, 100, 5, false);
    assert_int_equal(number_at(result, "reply.insertedCount"), 4);
    assert_int_equal(number_at(result, "reply.writeErrors.0.index"), 3);
    assert_int_equal(number_at(result, "reply.writeErrors.1.code"), APPSHARD_ERROR_KEY);
    expect_refusal(result, APPSHARD_ERROR_KEY, "max_stray_periods");
    assert_int_equal(recorded_days(live), 4);

    /* An expired day is stray too, and an ordered insert ends there. */
    result = insert_days(live, -100, 1, true);
    assert_int_equal(number_at(result, "reply.insertedCount"), 0);
    expect_done(insert_days(live, 100, 3, true));
    expect_done(insert_days(live, -2, 10, true));
    assert_int_equal(recorded_days(live), 13);
    expect_clean(live);
}

static void an_update_and_an_upsert_count_too(void **state)
{
    live_t *live = *state;
    use_layout(live, THREE_STRAYS);
    expect_done(insert_days(live, 100, 3, true));
    static const char *const STEPS[] = {
        "{'op': 'update_one', 'filter': {'day': 0}, 'doc': {'$set': {'ts': %s}}}",
        "{'op': 'update_many', 'doc': {'$set': {'ts': %s}}}",
        "{'op': 'update_one', 'filter': {'ts': %s}, 'doc': {'$set': {'v': 1}}, 'opts': {'upsert': "
        "true}}",
        "{'op': 'bulk', 'steps': [{'op': 'update_one', 'filter': {'day': 0}, 'doc': {'$set': {'v': "
        "1}}}, "
        "{'op': 'update_one', 'filter': {'day': 100}, 'doc': {'$set': {'ts': %s}}}]}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        const char *before = text_of("%.*s", (int)(strstr(STEPS[i], "%s") - STEPS[i]), STEPS[i]);
        const bson_t *step = json("%s%s%s", before, hours_ago(-9999), strstr(STEPS[i], "%s") + 2);
        assert_contains(string_at(step_through(live, step), "message"), "max_stray_periods");
    }
    assert_int_equal(recorded_days(live), 4);
    assert_int_equal(count_of(live, "things"), 4);
}

static void many_past_days_change_the_view_once(void **state)
{
    live_t *live = *state;
    use_layout(live, BY_DAY);
    expect_done(insert_days(live, 0, 1, true));
    commands_forget(live);
    expect_done(insert_days(live, -60, 60, true));
    const char *first = strstr(commands_sent(live), "collMod");
    assert_null(strstr(first + 1, "collMod"));
    assert_in_range(bson_count_keys(live->commands), 60, 2 * 60 + 30);
    assert_int_equal(bson_count_keys(stored_in(live, "things")), 63);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH(a_document_past_the_limit_gets_a_write_error),
                                       ON_REPLICA_SET(an_update_and_an_upsert_count_too),
                                       ON_REPLICA_SET(many_past_days_change_the_view_once)};
    return RUN_LIVE_TESTS(tests);
}
