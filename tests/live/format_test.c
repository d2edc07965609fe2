/* A stored database of each format. Every later build must open it whole, so the files in
 * tests/data/format-N never change. */
#include "support/live.h"

/* Restores the fixture and opens its shard.ini. Returns the documents that each collection has. */
static const bson_t *restore(live_t *live, int format)
{
    bson_snprintf(live->database, sizeof live->database, "format_%d", format);
    const char *folder = text_of("tests/data/format-%d", format);
    char *position;
    char *commands = read_whole_file(text_of("%s/commands.jsonl", folder));
    for (const char *line = strtok_r(commands, "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        command_around(live, live->database, json_verbatim(line));
    }
    bson_t *documents = blank();
    char *lines = read_whole_file(text_of("%s/documents.jsonl", folder));
    for (const char *line = strtok_r(lines, "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        push(documents, json_verbatim(line));
    }
    live->shard = appshard_new(text_of("%s/shard.ini", folder), &live->error);
    assert_ok(live->shard, live->error);
    return documents;
}

static void expect_whole(live_t *live, const char *name, const bson_t *documents)
{
    appshard_collection_destroy(live->things);
    live->things = appshard_get_collection(live->shard, live->client, live->database, name);
    expect_clean(live);
    assert_int_equal(count_of(live, name), bson_count_keys(documents));
    for (size_t i = 0; item(documents, i); i++) {
        bson_t *filter = blank();
        bson_copy_to_excluding_noinit(item(documents, i), filter, "_id", NULL);
        const bson_t *found = step_through(live, keep(BCON_NEW("op", "find", "on", BCON_UTF8(name),
                                                               "filter", BCON_DOCUMENT(filter))));
        assert_true(has(found, "docs.0") && !has(found, "docs.1") &&
                    bson_equal(part(found, "docs.0"), item(documents, i)));
    }
    expect_done(step_through(
        live, json("{'op': 'update_many', 'on': '%s', 'doc': {'$set': {'uid': 'moved'}}}", name)));
    expect_clean(live);
}

static void a_database_of_format_1_opens_whole(void **state)
{
    live_t *live = *state;
    const bson_t *documents = restore(live, 1);
    static const char *const NAMES[] = {"clicks", "periods", "ranges", "resharded"};
    for (size_t n = 0; n < COUNT_OF(NAMES); n++) {
        expect_whole(live, NAMES[n], documents);
    }
}

/* Each collection is in format 2 for another reason, and must keep what it gained by that. */
static void a_database_of_format_2_opens_whole(void **state)
{
    live_t *live = *state;
    const bson_t *documents = restore(live, 2);
    static const char *const NAMES[] = {"users", "viewed", "expiring", "unsplit"};
    for (size_t n = 0; n < COUNT_OF(NAMES); n++) {
        expect_whole(live, NAMES[n], documents);
    }
    expect_done(step_through(live, json("{'op': 'insert_one', 'on': 'viewed', 'doc': {'ts': "
                                        "{'$date': '2027-01-01T00:00:00Z'}}}")));
    assert_int_equal(bson_count_keys(stored_in(live, "viewed")), 4);
    assert_int_equal(bson_count_keys(stored_in(live, "unsplit")), 3);
    const bson_t *indexes = step_through(live, json("{'op': 'list_indexes', 'on': 'expiring'}"));
    assert_contains(json_text(indexes), "expireAfterSeconds");
    const bson_t *second_ann = json(
        "{'op': 'insert_one', 'on': 'users', 'doc': {'uid': 'a', 'email': 'ann@example.com'}}");
    assert_int_equal(number_at(step_through(live, second_ann), "code"), 11000);
}

/* The run on "settling" was killed amid its renames, so the first call must finish its switch.
 * That on "staged" was killed while it copied. A purge of "weekly" has left a period to the next.
 */
static void a_database_of_format_3_opens_whole(void **state)
{
    live_t *live = *state;
    const bson_t *documents = restore(live, 3);
    static const char *const BY_PERIOD[] = {"weekly", "monthly", "staged"};
    for (size_t n = 0; n < COUNT_OF(BY_PERIOD); n++) {
        expect_whole(live, BY_PERIOD[n], documents);
    }
    static const char *const NAMES[] = {"resharded", "settling"};
    for (size_t n = 0; n < COUNT_OF(NAMES); n++) {
        const bson_t *second_ann = json(
            "{'op': 'insert_one', 'on': '%s', 'doc': {'uid': 'z', 'email': 'ann@example.com'}}",
            NAMES[n]);
        assert_int_equal(number_at(step_through(live, second_ann), "code"), 11000);
        expect_whole(live, NAMES[n], documents);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_REPLICA_SET(a_database_of_format_1_opens_whole),
                                       ON_REPLICA_SET(a_database_of_format_2_opens_whole),
                                       ON_REPLICA_SET(a_database_of_format_3_opens_whole)};
    return RUN_LIVE_TESTS(tests);
}
