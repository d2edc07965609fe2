/* A `*` namespace that matches more names than a process should remember. */
#include "support/live.h"

enum { REMEMBERED = 4096, NAMES = REMEMBERED + 1000 };

static void insert_into(appshard_collection_t *collection)
{
    bson_error_t error;
    assert_ok(appshard_collection_insert_one(collection, json("{'uid': 'a'}"), NULL, NULL, &error),
              error);
}

static int64_t inserted_into(const bson_t *entries, const char *namespace)
{
    for (size_t i = 0; item(entries, i); i++) {
        if (strcmp(string_at(item(entries, i), "namespace"), namespace) == 0) {
            return number_at(item(entries, i), "inserted");
        }
    }
    return -1;
}

static void names_without_a_handle_are_forgotten(void **state)
{
    live_t *live = *state;
    use_layout(live, PLAIN_SPLIT "[collection logs]\nnamespace = @.log*\n" PLAIN_SPLIT);
    appshard_collection_t *closed =
        appshard_get_collection(live->shard, live->client, live->database, "logclosed");
    appshard_collection_t *read =
        appshard_get_collection(live->shard, live->client, live->database, "logread");
    insert_into(closed);
    insert_into(read);
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(read, json("{}"), NULL, NULL);
    appshard_collection_destroy(closed);
    appshard_collection_destroy(read);

    for (int i = 0; i < NAMES; i++) {
        appshard_collection_destroy(appshard_get_collection(live->shard, live->client,
                                                            live->database, text_of("log%dx", i)));
    }

    bson_t *counters = blank();
    appshard_get_counters(live->shard, counters);
    const bson_t *entries = part(counters, "collections");
    /* Beside the remembered ones there are the test's own handle, the cursor and the pattern. */
    assert_int_equal(bson_count_keys(entries), REMEMBERED + 3);
    assert_int_equal(inserted_into(entries, text_of("%s.log*", live->database)), 1);
    assert_int_equal(inserted_into(entries, text_of("%s.logread", live->database)), 1);
    const bson_t *doc;
    assert_true(appshard_cursor_next(cursor, &doc));
    appshard_cursor_destroy(cursor);
    assert_int_equal(count_of(live, "logclosed"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_STANDALONE(names_without_a_handle_are_forgotten),
    };
    return RUN_LIVE_TESTS(tests);
}
