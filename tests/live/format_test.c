/* A database that the first release wrote, in format 1. Every later build must open it whole, so
 * the files in tests/data/format-1 never change. */
#include "support/live.h"

#define FOLDER "tests/data/format-1/"
#define DATABASE "format_1"

static void a_database_of_format_1_opens_whole(void **state)
{
    live_t *live = *state;
    bson_strncpy(live->database, DATABASE, sizeof live->database);
    char *position;
    for (const char *line = strtok_r(read_whole_file(FOLDER "commands.jsonl"), "\n", &position);
         line; line = strtok_r(NULL, "\n", &position)) {
        command_around(live, DATABASE, json_verbatim(line));
    }
    bson_t *documents = blank();
    for (const char *line = strtok_r(read_whole_file(FOLDER "documents.jsonl"), "\n", &position);
         line; line = strtok_r(NULL, "\n", &position)) {
        push(documents, json_verbatim(line));
    }
    live->shard = appshard_new(FOLDER "shard.ini", &live->error);
    assert_ok(live->shard, live->error);
    static const char *const NAMES[] = {"clicks", "periods", "ranges", "resharded"};
    for (size_t n = 0; n < COUNT_OF(NAMES); n++) {
        appshard_collection_destroy(live->things);
        live->things = appshard_get_collection(live->shard, live->client, DATABASE, NAMES[n]);
        expect_clean(live);
        assert_int_equal(count_of(live, NAMES[n]), bson_count_keys(documents));
        for (size_t i = 0; item(documents, i); i++) {
            bson_t *filter = blank();
            bson_copy_to_excluding_noinit(item(documents, i), filter, "_id", NULL);
            const bson_t *found =
                step_through(live, keep(BCON_NEW("op", "find", "on", BCON_UTF8(NAMES[n]), "filter",
                                                 BCON_DOCUMENT(filter))));
            assert_true(has(found, "docs.0") && !has(found, "docs.1") &&
                        bson_equal(part(found, "docs.0"), item(documents, i)));
        }
        expect_done(step_through(
            live, json("{'op': 'update_many', 'on': '%s', 'doc': {'$set': {'uid': 'moved'}}}",
                       NAMES[n])));
        expect_clean(live);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_REPLICA_SET(a_database_of_format_1_opens_whole)};
    return RUN_LIVE_TESTS(tests);
}
