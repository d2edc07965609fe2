/* mongos cannot route a write by a text id under a collation, which a guarded update needs. */
#include "support/live.h"

static int on_cluster(void **state)
{
    return connect_to(state, "TEST_CLUSTER");
}

static const bson_t *collated(const char *step)
{
    return json("{%s, 'filter': {'v': 1}, 'opts': {'collation': {'locale': 'en', 'strength': 2}}}",
                step);
}

static void one_document_with_a_text_id_is_written_under_a_collation(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    insert_all(live, "[{'_id': 'x', 'uid': 'a', 'v': 1}, {'_id': 'X', 'uid': 'a', 'v': 2}]");
    expect_done(expect_same(live, collated("'op': 'update_one', 'doc': {'$set': {'w': 1}}")));
    if (server_major_version(live) < 8) {
        expect_refusal(step_through(live, collated("'op': 'replace_one', 'doc': {}")),
                       APPSHARD_ERROR_REFUSED, "without the collation");
    }
    expect_done(expect_same(live, collated("'op': 'delete_one'")));
    expect_same(live, json("{'op': 'find'}"));
    expect_clean(live);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test_setup_teardown(
        one_document_with_a_text_id_is_written_under_a_collation, on_cluster, live_teardown)};
    return RUN_LIVE_TESTS(tests);
}
