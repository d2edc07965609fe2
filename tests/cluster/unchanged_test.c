/* An update that changes nothing locks no document, and each shard takes its own snapshot. So such
 * a transaction must not write what it has read from the log into a row on another shard. */
#include "support/rival.h"

enum { DOCUMENTS = 4 };

static side_t rival;
static int contested_id;

static int on_cluster(void **state)
{
    return connect_to(state, "TEST_CLUSTER");
}

static void change_it_after_the_log_update(live_t *live, const char *name)
{
    (void)name;
    if (!strstr(commands_sent(live), "update things,")) {
        return;
    }
    live->before_command = NULL;
    expect_done(rival_step(
        &rival, json("{'op': 'update_one', 'filter': {'_id': %d}, 'doc': {'$set': {'v': 100}}}",
                     contested_id)));
}

/* Each bucket has one row, so some rows are on another shard than their documents. */
static void race_on_each_document(live_t *live, bool in_transaction)
{
    use_layout(live, LOG_AND_QUERY);
    run_job(live, appshard_admin_init, "{}");
    insert_numbered(live, DOCUMENTS);
    rival = rival_open(live, LOG_AND_QUERY);
    for (contested_id = 0; contested_id < DOCUMENTS; contested_id++) {
        const bson_t *step =
            json("{'op': 'update_one', 'filter': {'_id': %d}, 'doc': {'$max': {'v': -1}}}",
                 contested_id);
        if (in_transaction) {
            step = json("{'op': 'transaction', 'commit': true, 'steps': [%s]}", json_text(step));
        }
        commands_forget(live);
        live->before_command = change_it_after_the_log_update;
        expect_done(step_through(live, step));
        assert_true(live->before_command == NULL);
    }
    rival_close(&rival);
    expect_clean(live);
}

static void the_librarys_transaction_keeps_a_rivals_newer_row(void **state)
{
    race_on_each_document(*state, false);
}

static void the_callers_transaction_keeps_a_rivals_newer_row(void **state)
{
    race_on_each_document(*state, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_librarys_transaction_keeps_a_rivals_newer_row,
                                        on_cluster, live_teardown),
        cmocka_unit_test_setup_teardown(the_callers_transaction_keeps_a_rivals_newer_row,
                                        on_cluster, live_teardown)};
    return RUN_LIVE_TESTS(tests);
}
