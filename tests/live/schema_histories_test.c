/* Seeded histories of commands on indexes and options, on a plain collection and on each layout.
 * Some begin on a plain collection, and are adopted, unsplit and adopted again in between.
 *   HISTORIES   how many to run
 *   SEED        the first one */
#include "base/clock.h"
#include "differential/draw.h"
#include "support/migration.h"
#include "support/results.h"

enum { STEPS = 30, QUICK_HISTORIES = 12 };

#define ROWS "[query things.by_email]\nkey = email\nbuckets = 2\nfields = email, ts, uid, v\n"

static const char *const LAYOUTS[] = {"key = uid\nbuckets = 2\n", "key = uid\nbuckets = 2\n" ROWS,
                                      "time_field = ts\nperiod = day\nview = yes\n" ROWS, ROWS};

static const char *collation(void)
{
    return PICK("", "", ", 'collation': {'locale': 'simple'}",
                ", 'collation': {'locale': 'en', 'strength': 2}");
}

/* No TTL is short enough to act. */
static const char *index_specification(void)
{
    switch (random_below(7)) {
    case 0:
        return text_of("{'key': {'uid': 1}, 'name': 'uid'%s%s}",
                       PICK("", ", 'unique': 1", ", 'sparse': 1.0"), collation());
    case 1:
        return text_of("{'key': {'email': 1}, 'name': 'email', 'unique': true%s}", collation());
    case 2:
        return text_of("{'key': {'ts': 1}, 'name': 'ts'%s}",
                       PICK("", ", 'expireAfterSeconds': 900000",
                            ", 'expireAfterSeconds': 900000.5", ", 'expireAfterSeconds': -1"));
    case 3:
        return text_of("{'key': {'text': 'text'}, 'name': 'text'%s}", collation());
    case 4:
        return "{'key': {'a': 1, 'b': 1}, 'name': 'arrays'}";
    default:
        return text_of("{'key': {'v': %s}, 'name': '%s'%s}", PICK("1", "1.0", "-1"),
                       PICK("v", "v", "uid"), collation());
    }
}

/* What the server makes of one index that is named twice depends on its path for the build. */
static const char *one_or_two_indexes(void)
{
    const char *first = index_specification();
    const char *second = index_specification();
    const bool is_same =
        strcmp(string_at(json("%s", first), "name"), string_at(json("%s", second), "name")) == 0;
    return is_same || chance(40) ? first : text_of("%s, %s", first, second);
}

static const char *schema_command(void)
{
    const char *name = PICK("'uid'", "'email'", "'ts'", "'v'", "'text'");
    switch (random_below(10)) {
    case 0:
        return text_of("'dropIndexes': 'things', 'index': %s",
                       PICK("'*'", "{'uid': 1}", "['ts', 'v']", "['uid', 'absent']"));
    case 1:
        return text_of("'dropIndexes': 'things', 'index': %s", name);
    case 2:
        return text_of("'collMod': 'things', 'index': {'name': %s, 'hidden': %s}",
                       PICK("'email'", "'ts'", "'v'"), PICK("1", "0", "true"));
    case 3:
        return text_of(
            "'collMod': 'things', 'index': {'keyPattern': {'ts': 1}, 'expireAfterSeconds': %s}",
            PICK("800000.5", "700000"));
    case 4:
        return text_of("'collMod': 'things', %s",
                       PICK("'validator': {'v': {'$lt': 2}}", "'validator': {}",
                            "'validationAction': 'warn'", "'validationLevel': 'wrong'"));
    default:
        return text_of("'createIndexes': 'things', 'indexes': [%s]", one_or_two_indexes());
    }
}

/* A document with parallel arrays is no duplicate, for it would then have two right errors. */
static const bson_t *insert(int id)
{
    const bool has_arrays = chance(8);
    const unsigned first = has_arrays ? 10 * (unsigned)id + 10 : 0;
    return json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': '%s%u', 'email': '%s%u', 'v': %u, "
                "'ts': %s%s}}",
                id, PICK("a", "A"), first + random_below(6), PICK("e", "E"),
                first + random_below(6), random_below(3), hours_ago(24 * (int64_t)random_below(2)),
                has_arrays ? ", 'a': [1], 'b': [2]" : "");
}

/* A layout may refuse a unique index, and must then change nothing. */
static void compare_command(live_t *live, const char *fields)
{
    const bson_t *step = json("{'op': 'command', 'doc': {%s}}", fields);
    const bson_t *result = step_through(live, step);
    if (number_at(result, "domain") == APPSHARD_ERROR_DOMAIN) {
        assert_contains(string_at(result, "message"), "a unique index");
        return;
    }
    const bson_t *expected = step_on_oracle(live, step);
    /* Where two indexes both fail on the documents, either error is right. */
    const bool both_blame_documents =
        number_at(result, "code") + number_at(expected, "code") == 11000 + 171;
    if (!both_blame_documents &&
        strcmp(answer_text(step, result), answer_text(step, expected)) != 0) {
        fail_msg("%s\n gave %s\n and not %s", fields, answer_text(step, result),
                 answer_text(step, expected));
    }
}

static void migrate(live_t *live, const char *layout)
{
    const bool is_plain = number_at(run_job(live, appshard_admin_status, "{}"), "plain");
    const job_fn job = is_plain ? appshard_admin_adopt : appshard_admin_unsplit;
    if (try_job(live, job, layout, "{}", (interruption_t){0})) {
        run_elsewhere(live, job, layout, "{'cleanUp': true}");
    } else {
        assert_contains(live->error.message, "a unique index");
    }
}

static void run_history(live_t *live, uint64_t seed)
{
    draw_from_seed(seed);
    const char *layout = LAYOUTS[seed % COUNT_OF(LAYOUTS)];
    use_layout(live, layout);
    const char *create = text_of("{'op': 'command', 'doc': {'create': 'things'%s}}", collation());
    if (chance(50)) {
        on_both_without_library(live, create);
        on_both_without_library(live, "{'op': 'insert_one', 'doc': {'_id': 'first'}}");
    } else {
        expect_done(expect_same(live, json("%s", create)));
        insert_all(live, "[{'_id': 'first'}]");
    }
    for (int step = 0; step < STEPS; step++) {
        const unsigned roll = random_below(100);
        if (roll < 8) {
            migrate(live, layout);
        } else if (roll < 45) {
            expect_same(live, insert(step));
        } else {
            compare_command(live, schema_command());
            expect_same(live, json("{'op': 'list_indexes'}"));
        }
    }
    expect_same(live, json("{'op': 'find', 'filter': {'uid': 'a1'}}"));
    expect_clean(live);
}

static void a_layout_has_the_schema_of_a_plain_collection(void **state)
{
    live_t *live = *state;
    const char *given_seed = getenv("SEED");
    const char *given_count = getenv("HISTORIES");
    const uint64_t first = given_seed ? strtoull(given_seed, NULL, 10) : 1;
    const uint64_t count = given_count ? strtoull(given_count, NULL, 10) : QUICK_HISTORIES;
    for (uint64_t seed = first; seed < first + count; seed++) {
        print_message("seed %" PRIu64 "\n", seed);
        run_history(live, seed);
        command_around(live, live->database, json("{'dropDatabase': 1}"));
        command_around(live, live->oracle_database, json("{'dropDatabase': 1}"));
        commands_forget(live);
        json_release();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_layout_has_the_schema_of_a_plain_collection)};
    clock_skip_sleeps(true);
    mongoc_log_set_handler(NULL, NULL);
    return RUN_LIVE_TESTS(tests);
}
