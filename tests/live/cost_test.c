/* The exact work of each kind of call, in the example's layout and on a plain split. */
#include "support/rival.h"
#include "support/work.h"

#define BY_UID                                                                                     \
    "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, ts, v\nindex = uid, ts, v, "     \
    "_id\n"
#define LOG_BY_DAY "time_field = ts\nperiod = day\n" BY_UID
#define BOTH_BY_DAY LOG_BY_DAY "period = day\n"
#define NARROW "'projection': {'_id': 0, 'uid': 1, 'ts': 1, 'v': 1}"
#define LATEST "'sort': {'ts': -1}"

enum { HOT_ROWS = 5000, FEW_ROWS = 9 };

/* The clicks are spread over three days, and have different times. */
static const char *time_of(int number, int count)
{
    static const int64_t FIRST_DAY = INT64_C(20000) * 86400000;
    return text_of("{'$date': {'$numberLong': '%" PRId64 "'}}",
                   FIRST_DAY + INT64_C(3) * 86400000 / count * number);
}

static void insert_clicks(live_t *live, const char *uid, int first_id, int count)
{
    bson_t *docs = blank();
    for (int i = 0; i < count; i++) {
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i),
                             json("{'_id': %d, 'uid': '%s', 'ts': %s, 'v': %d, 'url': 'x'}",
                                  first_id + i, uid, time_of(i, count), i));
    }
    expect_done(expect_same(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs)))));
}

static void start_with(live_t *live, const char *layout, bool with_hot_uid)
{
    use_layout(live, layout);
    insert_clicks(live, "a", 0, FEW_ROWS);
    if (with_hot_uid) {
        insert_clicks(live, "hot", FEW_ROWS, HOT_ROWS);
    }
}

static work_t find(live_t *live, const char *uid, const char *opts)
{
    return work_of(live, json("{'op': 'find', 'filter': {'uid': '%s'}, 'opts': {%s}}", uid, opts));
}

static void a_find_by_uid_is_one_command_or_two(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, false);
    const work_t covered = find(live, "a", NARROW);
    assert_string_equal(covered.commands, "find things_by_uid_001");
    assert_int_equal(covered.documents_examined, 0);
    const work_t whole = find(live, "a", "");
    assert_int_equal(whole.command_count, 2);
    assert_int_equal(whole.documents_examined, FEW_ROWS);
}

/* Other languages' drivers send each find with some of these. */
static void options_leave_a_find_covered(void **state)
{
    static const char *const OPTIONS[] = {"'batchSize': 2",
                                          "'serverId': 1",
                                          "'comment': 'c'",
                                          "'maxTimeMS': 60000",
                                          "'limit': 1, 'singleBatch': true",
                                          "'readConcern': {'level': 'majority'}"};
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, false);
    for (size_t i = 0; i < sizeof OPTIONS / sizeof *OPTIONS; i++) {
        const work_t work = find(live, "a", text_of(NARROW ", " LATEST ", %s", OPTIONS[i]));
        assert_int_equal(work.command_count, 1);
        assert_int_equal(work.documents_examined, 0);
    }
}

static void a_window_costs_what_it_returns(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, true);
    const work_t latest = find(live, "hot", LATEST ", 'limit': 20");
    assert_int_equal(latest.command_count, 2);
    assert_int_equal(latest.documents_examined, 20);
    assert_in_range(latest.keys_examined, 40, 42);
    const work_t page = find(live, "hot", LATEST ", 'skip': 100, 'limit': 20");
    assert_int_equal(page.command_count, 2);
    assert_int_equal(page.documents_examined, 20);
    assert_int_equal(find(live, "hot", LATEST ", 'limit': 300").documents_examined, 300);
    const work_t any = find(live, "hot", "'limit': 1");
    assert_int_equal(any.command_count, 2);
    assert_int_equal(any.documents_examined, 1);
    assert_in_range(any.keys_examined, 2, 3);
}

static void a_row_without_a_document_does_not_shorten_a_window(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, false);
    expect_done(step_around(live, json("{'op': 'insert_one', 'on': 'things_by_uid_001', 'doc': "
                                       "{'_id': 99, 'uid': 'a', 'ts': %s}}",
                                       time_of(11, 2 * FEW_ROWS))));
    find(live, "a", LATEST ", 'skip': 2, 'limit': 4");
    expect_same(live,
                json("{'op': 'command', 'doc': {'find': 'things', 'filter': {'uid': 'a'}, " LATEST
                     ", 'skip': 2, 'limit': 4}}"));
    expect_same(live,
                json("{'op': 'transaction', 'commit': true, 'steps': [{'op': 'find', 'filter': "
                     "{'uid': 'a'}, 'opts': {" LATEST ", 'limit': 5}}]}"));
    expect_same(live, json("{'op': 'update_one', 'filter': {'uid': 'a', 'v': null}, "
                           "'doc': {'$set': {'url': 'y'}}}"));
}

static void a_find_over_periods_is_one_covered_command(void **state)
{
    live_t *live = *state;
    start_with(live, BOTH_BY_DAY, true);
    const work_t covered = find(live, "a", NARROW);
    assert_string_equal(covered.commands, "aggregate things_by_uid_20241004_001");
    /* The command also reads the record, which is one document and one key. */
    assert_int_equal(covered.documents_examined, 1);
    const work_t latest = find(live, "hot", NARROW ", " LATEST ", 'limit': 20");
    assert_int_equal(latest.command_count, 1);
    assert_int_equal(latest.documents_examined, 1);
    assert_int_equal(latest.keys_examined, 21);
    assert_int_equal(find(live, "hot", LATEST ", 'limit': 20").command_count, 2);
}

static void such_a_find_sees_a_new_period_and_a_missing_field(void **state)
{
    live_t *live = *state;
    start_with(live, BOTH_BY_DAY, false);
    const side_t rival = rival_open(live, BOTH_BY_DAY);
    static const char *const TIMES[] = {"{'$date': {'$numberLong': '0'}}", "'never'",
                                        "{'$maxKey': 1}"};
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        const bson_t *insert = json(
            "{'op': 'insert_one', 'doc': {'_id': %zu, 'uid': 'a', 'ts': %s}}", 100 + i, TIMES[i]);
        expect_done(rival_step(&rival, insert));
        expect_done(step_on_oracle(live, insert));
        find(live, "a", NARROW);
        find(live, "a", NARROW ", " LATEST ", 'limit': 2");
        find(live, "a", NARROW ", 'sort': {'ts': 1}, 'limit': 2");
    }
    rival_close(&rival);
}

static void an_insert_has_a_command_for_each_collection(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, false);
    insert_clicks(live, "b", FEW_ROWS, 3);
    const bool has_bulk_write = server_major_version(live) >= 8;
    const work_t one =
        work_of(live, json("{'op': 'insert_one', 'doc': {'uid': 'a', 'ts': %s}}", time_of(0, 1)));
    assert_int_equal(one.command_count, has_bulk_write ? 2 : 3);
    const work_t many = work_of(
        live,
        json("{'op': 'insert_many', 'docs': [{'uid': 'a', 'ts': %s}, {'uid': 'b', 'ts': %s}]}",
             time_of(0, 2), time_of(1, 2)));
    assert_int_equal(many.command_count, has_bulk_write ? 2 : 5);
}

/* Another driver gives each document a new ObjectId before the library sees it. */
static void only_an_id_that_may_be_old_is_looked_up(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, false);
    bson_oid_t id;
    bson_oid_init(&id, NULL);
    char hex[25];
    bson_oid_to_string(&id, hex);
    const char *now = text_of("{'$date': {'$numberLong': '%" PRId64 "'}}",
                              (int64_t)bson_oid_get_time_t(&id) * 1000);
    const char *const ids[] = {"", text_of("'_id': {'$oid': '%s'}, ", hex), "'_id': 50, "};
    int64_t commands[COUNT_OF(ids)];
    insert_all(live, text_of("[{'uid': 'a', 'ts': %s}]", now));
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        commands[i] = work_of(live, json("{'op': 'insert_one', 'doc': {%s'uid': 'a', 'ts': %s}}",
                                         ids[i], now))
                          .command_count;
    }
    assert_int_equal(commands[1], commands[0]);
    assert_int_equal(commands[2], commands[0] + 3);
}

static void a_write_of_one_costs_the_same_on_a_hot_uid(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, true);
    const struct {
        const char *step;
        int64_t commands;
    } cases[] = {{"'update_one', 'doc': {'$inc': {'v': 1}}", 5},
                 {"'update_one', 'doc': {'$set': {'url': 'y'}}", 2},
                 {text_of("'update_one', 'doc': {'$set': {'ts': %s}}", time_of(1, 1000000)), 5},
                 {"'delete_one'", 4}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const work_t work =
            work_of(live, json("{'op': %s, 'filter': {'uid': 'hot'}}", cases[i].step));
        assert_int_equal(work.command_count, cases[i].commands);
        assert_in_range(work.documents_examined, 2, 4);
        assert_in_range(work.keys_examined, 2, 5);
    }
    expect_clean(live);
}

/* Each statement has a number under `below` between the two texts. */
static work_t bulk_of_100(live_t *live, int below, const char *before, const char *after)
{
    const char *steps = NULL;
    for (int i = 0; i < 100; i++) {
        const char *step = text_of("%s%d%s", before, i % below, after);
        steps = steps ? text_of("%s, %s", steps, step) : step;
    }
    return work_of(live, json("{'op': 'bulk', 'steps': [%s]}", steps));
}

static void a_bulk_on_one_uid_is_a_few_commands(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_BY_DAY, true);
    const work_t same = bulk_of_100(
        live, 12, "{'op': 'update_one', 'filter': {'uid': 'hot'}, 'doc': {'$inc': {'v': ", "}}}");
    assert_int_equal(same.command_count, 5);
    assert_in_range(same.documents_examined, 100, 110);
    const work_t by_id = bulk_of_100(
        live, 12,
        "{'op': 'update_one', 'doc': {'$inc': {'v': 1}}, 'filter': {'uid': 'a', '_id': ", "}}");
    assert_int_equal(by_id.command_count, 9);
    const work_t by_wide_field = bulk_of_100(live, FEW_ROWS,
                                             "{'op': 'update_one', 'doc': {'$inc': {'v': 1}}, "
                                             "'filter': {'uid': 'a', 'url': 'x', '_id': ",
                                             "}}");
    assert_int_equal(by_wide_field.command_count, 11);
    const work_t deletes =
        bulk_of_100(live, 12, "{'op': 'delete_one', 'filter': {'uid': 'a', 'v': {'$gte': -", "}}}");
    assert_int_equal(deletes.command_count, 6);
    expect_clean(live);
}

static void a_plain_split_has_one_command_for_each_call(void **state)
{
    live_t *live = *state;
    start_with(live, PLAIN_SPLIT, false);
    static const char *const STEPS[] = {
        "'find', 'filter': {'uid': 'a'}", "'insert_one', 'doc': {'_id': 50, 'uid': 'a'}",
        "'update_one', 'filter': {'uid': 'a'}, 'doc': {'$inc': {'v': 1}}",
        "'delete_one', 'filter': {'uid': 'a'}"};
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        assert_int_equal(work_of(live, json("{'op': %s}", STEPS[i])).command_count, 1);
    }
    const char *update =
        "{'op': 'update_one', 'doc': {'$inc': {'w': 1}}, 'filter': {'uid': 'a', 'v': ";
    assert_int_equal(bulk_of_100(live, 12, update, "}}").command_count, 1);
    assert_int_equal(bulk_of_100(live, 12, update, "}, 'opts': {'upsert': true}}").command_count,
                     2);
}

#define LOG_ONLY "time_field = ts\nperiod = day\nindex = uid, ts, v\n"

static void a_find_on_a_log_with_a_covering_index_is_one_covered_command(void **state)
{
    live_t *live = *state;
    start_with(live, LOG_ONLY, false);
    const work_t work = find(live, "a", NARROW);
    assert_string_equal(work.commands, "aggregate things_20241004");
    assert_int_equal(work.documents_examined, 1); /* It is the record. */
    bson_t *plan = blank();
    assert_ok(appshard_explain(live->shard, live->client, live->database,
                               json("{'find': 'things', 'filter': {'uid': 'a'}, " NARROW "}"),
                               json("{'run': true}"), plan, &live->error),
              live->error);
    assert_int_equal(number_at(plan, "documents_examined"), 0);
    assert_in_range(number_at(plan, "keys_examined"), FEW_ROWS, 2 * FEW_ROWS);
}

/* The id was made on the day `made`, and the click has the time `day`. */
static const char *insert_on_day(live_t *live, int made, int day)
{
    const char *id = text_of("{'$oid': '%08x%016x'}", (20000 + made) * 86400, day);
    insert_all(live,
               text_of("[{'_id': %s, 'uid': 'a', 'v': 1, 'ts': {'$date': {'$numberLong': '%" PRId64
                       "'}}}]",
                       id, (INT64_C(20000) + day) * 86400000));
    return id;
}

static void a_call_by_object_id_looks_first_in_the_period_of_that_id(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_BY_DAY);
    const char *ids[] = {insert_on_day(live, 0, 0), insert_on_day(live, 1, 1),
                         insert_on_day(live, 1, 2), insert_on_day(live, 9, 3),
                         "{'$oid': '670088000000000000000077'}"};
    assert_string_equal(
        work_of(live, json("{'op': 'find', 'filter': {'_id': %s}}", ids[1])).commands,
        "find things_20241005");
    const char *update = "{'op': 'update_one', 'doc': {'$inc': {'v': 1}}, 'filter': {'_id': ";
    assert_null(strstr(work_of(live, json("%s%s}}", update, ids[1])).commands, "aggregate"));
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        expect_same(live, json("%s%s}}", update, ids[i]));
        expect_same(live, json("{'op': 'find', 'filter': {'_id': %s}}", ids[i]));
        expect_same(live,
                    json("{'op': 'find', 'filter': {'_id': %s}, 'opts': {'skip': 1}}", ids[i]));
        expect_same(live, json("{'op': 'find', 'filter': {'_id': %s, 'v': 0}}", ids[i]));
        expect_same(live, json("{'op': 'delete_one', 'filter': {'_id': %s}}", ids[i]));
    }
    expect_clean(live);
}

static void the_latest_come_from_the_latest_periods(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_BY_DAY);
    for (int day = 0; day < 6; day++) {
        insert_on_day(live, day, day);
    }
    const work_t latest = work_of(live, json("{'op': 'find', 'opts': {" LATEST ", 'limit': 2}}"));
    assert_int_equal(latest.command_count, 1);
    assert_null(strstr(json_text(live->commands), "things_20241007"));
    const side_t rival = rival_open(live, LOG_BY_DAY);
    const char *const newcomers[] = {"{'$date': '2024-11-01T00:00:00Z'}",
                                     "{'$date': '2024-09-01T00:00:00Z'}", "'text'",
                                     "{'$maxKey': 1}"};
    for (size_t i = 0; i < COUNT_OF(newcomers); i++) {
        const bson_t *insert =
            json("{'op': 'insert_one', 'doc': {'_id': %zu, 'ts': %s}}", i, newcomers[i]);
        expect_done(rival_step(&rival, insert));
        expect_done(step_on_oracle(live, insert));
        for (int window = 0; window < 16; window++) {
            expect_same(live, json("{'op': 'find', 'opts': {'sort': {'ts': %d, '_id': 1}, 'skip': "
                                   "%d, 'limit': %d}}",
                                   window % 2 ? 1 : -1, window / 2 % 2, 1 + window / 4));
        }
    }
    rival_close(&rival);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_find_by_uid_is_one_command_or_two),
        ON_REPLICA_SET(options_leave_a_find_covered),
        ON_REPLICA_SET(a_window_costs_what_it_returns),
        ON_REPLICA_SET(a_row_without_a_document_does_not_shorten_a_window),
        ON_REPLICA_SET(a_find_over_periods_is_one_covered_command),
        ON_BOTH(such_a_find_sees_a_new_period_and_a_missing_field),
        ON_REPLICA_SET(a_find_on_a_log_with_a_covering_index_is_one_covered_command),
        ON_BOTH(a_call_by_object_id_looks_first_in_the_period_of_that_id),
        ON_REPLICA_SET(the_latest_come_from_the_latest_periods),
        ON_REPLICA_SET(an_insert_has_a_command_for_each_collection),
        ON_REPLICA_SET(only_an_id_that_may_be_old_is_looked_up),
        ON_REPLICA_SET(a_write_of_one_costs_the_same_on_a_hot_uid),
        ON_REPLICA_SET(a_bulk_on_one_uid_is_a_few_commands),
        ON_BOTH(a_plain_split_has_one_command_for_each_call),
    };
    return RUN_LIVE_TESTS(tests);
}
