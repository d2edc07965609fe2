/* The commands that writes take where a query table enforces a unique index. */
#include "clicks.h"
#include "support/live.h"
#include "support/results.h"

#define CLICKS_WITH_IDS                                                                            \
    "time_field = ts\nperiod = day\n"                                                              \
    "[query things.by_uid]\nkey = uid\nbuckets = 256\nfields = uid, ts, channel, ad_id\n"          \
    "[query things.by_click]\nkey = click_id\nbuckets = 64\nhash = xxh3\nfields = click_id\n"

enum { STORED = 15000, BATCH = 1000, UPSERTS = 200 };

static int64_t commands;
static int64_t next_click;

static void count_command(live_t *live, const char *name)
{
    (void)live;
    (void)name;
    commands++;
}

static int64_t commands_for(live_t *live, const bson_t *step)
{
    const bson_t *expected = step_on_oracle(live, step);
    commands = 0;
    live->before_command = count_command;
    const bson_t *result = step_through(live, step);
    live->before_command = NULL;
    assert_string_equal(answer_text(step, result), answer_text(step, expected));
    print_message("  %" PRId64 " commands for %s\n", commands, string_at(step, "what"));
    return commands;
}

static bson_t *click_with_id(int64_t click_id)
{
    const click_log_t log = click_log_new(STORED);
    bson_t *doc = json("{'click_id': 'c%" PRId64 "'}", click_id);
    click_append_narrow(&log, (int64_t)(hash_u64((uint64_t)next_click++) % STORED), doc);
    return doc;
}

/* So many of each thousand repeat a stored click_id, or one from earlier in the batch. */
static int64_t insert_clicks(live_t *live, int count, int duplicates)
{
    bson_t *docs = blank();
    int64_t fresh = 0;
    for (int i = 0; i < count; i++) {
        const bool repeats = (i + 1) * duplicates / BATCH > i * duplicates / BATCH;
        fresh = repeats ? fresh : next_click;
        BSON_APPEND_DOCUMENT(docs, text_of("%d", i), click_with_id(repeats && i % 3 ? i : fresh));
    }
    bson_t *step = json("{'op': 'insert_many', 'opts': {'ordered': false}, "
                        "'what': '%d inserts with %d duplicates'}",
                        count, duplicates);
    BSON_APPEND_ARRAY(step, "docs", docs);
    return commands_for(live, step);
}

static int64_t upsert_clicks(live_t *live, int matches)
{
    bson_t *steps = blank();
    for (int i = 0; i < UPSERTS; i++) {
        const bool is_match = (i + 1) * matches / UPSERTS > i * matches / UPSERTS;
        const bson_t *click = click_with_id(is_match ? i : next_click);
        bson_t *fields = blank();
        bson_copy_to_excluding_noinit(click, fields, "click_id", NULL);
        push(steps,
             keep(BCON_NEW("op", "update_one", "filter", "{", "click_id",
                           BCON_UTF8(string_at(click, "click_id")), "}", "doc", "{", "$setOnInsert",
                           BCON_DOCUMENT(fields), "$inc", "{", "seen", BCON_INT32(1), "}", "}",
                           "opts", "{", "upsert", BCON_BOOL(true), "}")));
    }
    bson_t *step = json("{'op': 'bulk', 'opts': {'ordered': false}, "
                        "'what': '%d upserts with %d matches'}",
                        UPSERTS, matches);
    BSON_APPEND_ARRAY(step, "steps", steps);
    return commands_for(live, step);
}

static void duplicates_and_upserts_cost_about_what_fresh_inserts_do(void **state)
{
    live_t *live = *state;
    use_layout(live, CLICKS_WITH_IDS);
    expect_done(expect_same(live, json("{'op': 'command', 'doc': {'createIndexes': 'things', "
                                       "'indexes': [{'key': {'click_id': 1}, 'name': 'click_id_1', "
                                       "'unique': true}]}}")));
    run_job(live, appshard_admin_init, "{}");
    insert_clicks(live, STORED, 0);
    const bson_t *update =
        json("{'op': 'update_many', 'doc': {'$inc': {'ad_id': 1}}, 'what': 'an update of all'}");
    assert_in_range(commands_for(live, update), 1, 2000);

    /* From MongoDB 8.0 on a fresh batch is one command, so the budget goes by what 7.0 needs. */
    const int64_t fresh = insert_clicks(live, BATCH, 0);
    const int64_t budget = 2 * (has_bulk_write(live) ? 300 : fresh) + 20;
    static const int DUPLICATES[] = {1, 10, 100, 500, BATCH};
    for (size_t i = 0; i < COUNT_OF(DUPLICATES); i++) {
        assert_in_range(insert_clicks(live, BATCH, DUPLICATES[i]), 1, budget);
    }
    for (int matches = 0; matches <= UPSERTS; matches += UPSERTS / 2) {
        assert_in_range(upsert_clicks(live, matches), 1, budget);
    }
    expect_same(live, json("{'op': 'count_documents'}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(duplicates_and_upserts_cost_about_what_fresh_inserts_do)};
    return RUN_LIVE_TESTS(tests);
}
