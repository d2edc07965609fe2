/* A `$rename` that reaches a partition key. */
#include "support/live.h"

static const bson_t *rename_step(const char *op, int id, const char *from, const char *to)
{
    return json("{'op': '%s', 'filter': {'_id': %d}, 'doc': {'$rename': {'%s': '%s'}}}", op, id,
                from, to);
}

static void a_rename_to_below_an_absent_key_is_a_move(void **state)
{
    live_t *live = *state;
    use_layout(live, "key = k\nbounds = \"m\"\n");
    insert_all(live, "[{'_id': 1, 'a': 1}, {'_id': 2, 'a': 1}, {'_id': 3}, "
                     "{'_id': 4, 'a': 1, 'k': {}}, {'_id': 5, 'a': 1, 'k': 'b'}]");
    const bson_t *moves[] = {rename_step("update_one", 1, "a", "k.x"),
                             rename_step("update_many", 2, "a", "k.x.y")};
    for (size_t i = 0; i < COUNT_OF(moves); i++) {
        if (is_standalone(live)) {
            expect_refusal(step_through(live, moves[i]), APPSHARD_ERROR_REFUSED, "would move");
        } else {
            expect_done(expect_same(live, moves[i]));
        }
    }
    /* These stay: one has nothing to rename, one has a document there, and one is rejected. */
    for (int id = 3; id <= 5; id++) {
        expect_same(live, rename_step("update_one", id, "a", "k.x"));
    }
    expect_done(expect_same(live, rename_step("update_one", 4, "k.x", "a")));
    expect_done(expect_same(live, json("{'op': 'update_one', 'filter': {'_id': 6, 'a': 1}, 'doc': "
                                       "{'$rename': {'a': 'k.x'}}, 'opts': {'upsert': true}}")));
    expect_same(live, json("{'op': 'find', 'opts': {'sort': {'_id': 1}}}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH(a_rename_to_below_an_absent_key_is_a_move)};
    return RUN_LIVE_TESTS(tests);
}
