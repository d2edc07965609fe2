/* The periods that a purge makes ahead, and the empty far-off ones that it removes. */
#include "support/live.h"
#include "support/rival.h"

#define RETAIN "time_field = ts\nretain = 2d\n"
#define BUCKETS "[query things.by_uid]\nkey = uid\nbuckets = 2\nfields = uid, ts\n"
#define SHIPPED RETAIN "period = day\n" BUCKETS
#define BOTH_BY_DAY SHIPPED "period = day\n"
#define FAR_OFF "{'$date': '2999-01-01T00:00:00Z'}"

static const bson_t *insert_step(int id, const char *time)
{
    return json("{'op': 'insert_one', 'doc': {'_id': %d, 'uid': 1, 'ts': %s}}", id, time);
}

static const bson_t *insert_without_id(const char *time)
{
    return json("{'op': 'insert_one', 'doc': {'uid': 'a', 'ts': %s}}", time);
}

static void insert_and_delete_far_off(live_t *live)
{
    expect_done(step_through(live, insert_step(0, FAR_OFF)));
    expect_done(step_through(live, json("{'op': 'delete_many', 'filter': {}}")));
}

static const char *recorded_periods(live_t *live)
{
    const bson_t *record = item(stored_in(live, "appshard_layouts"), 0);
    return json_text(part(record, "periods"));
}

static int count_sent(const live_t *live, const char *command)
{
    int count = 0;
    for (const char *at = strstr(commands_sent(live), command); at; at = strstr(at + 1, command)) {
        count++;
    }
    return count;
}

static int64_t purge_and_read(live_t *live, const char *field)
{
    commands_forget(live);
    return number_at(run_job(live, appshard_admin_purge, "{}"), field);
}

static void a_purge_makes_the_present_period_and_the_next(void **state)
{
    live_t *live = *state;
    use_layout(live, BOTH_BY_DAY);
    expect_done(step_through(live, insert_step(0, hours_ago(100))));
    assert_int_equal(number_at(run_job(live, appshard_admin_purge, "{'dryRun': true}"), "created"),
                     0);
    assert_int_equal(purge_and_read(live, "created"), 6);
    assert_string_equal(recorded_periods(live), json_text(json("{'day': []}")));
    assert_int_equal(purge_and_read(live, "created"), 0);
    assert_int_equal(count_sent(live, "create"), 0);

    use_layout(live, BOTH_BY_DAY);
    const uint32_t commands = has_bulk_write(live) ? 9 : 10;
    commands_forget(live);
    expect_done(step_through(live, insert_without_id(hours_ago(-24))));
    assert_int_equal(bson_count_keys(live->commands), commands);
    assert_int_equal(count_sent(live, "findAndModify"), 1);
    assert_int_equal(count_sent(live, "create"), 0);
    expect_clean(live);
}

static void a_purge_makes_as_many_periods_as_it_has_dropped(void **state)
{
    live_t *live = *state;
    use_layout(live, RETAIN "period = hour\n");
    /* The last two are strays from long ago, which say nothing of how often the purge runs. */
    const int hours[] = {50, 51, 52, 53, 54, 5000, 6000};
    for (size_t i = 0; i < COUNT_OF(hours); i++) {
        expect_done(step_through(live, insert_step((int)i, hours_ago(hours[i]))));
    }
    assert_int_equal(purge_and_read(live, "created"), 6);
}

static void a_purge_keeps_the_digests_of_init(void **state)
{
    live_t *live = *state;
    use_layout(live, SHIPPED);
    run_job(live, appshard_admin_init, "{}");
    expect_done(step_through(live, insert_step(0, hours_ago(100))));
    assert_int_equal(purge_and_read(live, "documents"), 1);
    use_layout(live, SHIPPED);
    const uint32_t commands = has_bulk_write(live) ? 5 : 6;
    commands_forget(live);
    expect_done(step_through(live, insert_without_id(hours_ago(0))));
    assert_int_equal(bson_count_keys(live->commands), commands);
}

static void a_purge_with_nothing_expired_reads_no_bucket(void **state)
{
    live_t *live = *state;
    use_layout(live, SHIPPED);
    expect_done(step_through(live, insert_step(0, hours_ago(0))));
    assert_int_equal(purge_and_read(live, "documents"), 0);
    assert_int_equal(count_sent(live, "things_by_uid"), 0);
}

static void an_emptied_far_off_period_costs_nothing_after_a_purge(void **state)
{
    live_t *live = *state;
    use_layout(live, BOTH_BY_DAY);
    insert_and_delete_far_off(live);
    expect_done(step_through(live, insert_step(1, "{'$date': '2998-01-01T00:00:00Z'}")));
    assert_int_equal(
        number_at(run_job(live, appshard_admin_purge, "{'dryRun': true}"), "empty_periods"), 1);
    assert_contains(collection_names(live), "2999");
    assert_int_equal(purge_and_read(live, "empty_periods"), 1);
    assert_string_equal(recorded_periods(live), "{ \"day\" : [ \"29980101\" ] }");
    assert_null(strstr(collection_names(live), "2999"));
    assert_null(strstr(collection_names(live), "aside"));

    expect_done(step_through(live, insert_step(2, FAR_OFF)));
    assert_int_equal(count_of(live, "things"), 2);
    expect_clean(live);
}

/* ---- A writer beside the purge ---- */

/* The writer has written to the period before, and so remembers its collections. It writes just
 * before the purge's command number `write_at`, counted from the first look into the period. From
 * `stop_at` on the purge's commands fail. */
static struct {
    side_t writer;
    int position;
    int write_at;
    int stop_at;
    bool has_written;
} race;

static void set_fail_point(const char *mode)
{
    assert_true(mongoc_client_command_simple(
        race.writer.client, "admin",
        json("{'configureFailPoint': 'failCommand', 'mode': '%s', 'data': {'errorCode': 8, "
             "'failCommands': ['find', 'insert', 'update', 'delete', 'findAndModify', 'drop', "
             "'create', 'createIndexes', 'listCollections', 'renameCollection']}}",
             mode),
        NULL, NULL, NULL));
}

static void race_before_command(live_t *live, const char *name)
{
    const char *last = strrchr(commands_sent(live), ',');
    if (race.position == 0 && (strcmp(name, "find") != 0 || !last || !strstr(last, "2999"))) {
        return;
    }
    race.position++;
    if (race.position == race.write_at) {
        expect_done(rival_step(&race.writer, insert_step(1, FAR_OFF)));
        race.has_written = true;
    }
    if (race.position == race.stop_at) {
        set_fail_point("alwaysOn");
    }
}

/* Returns whether the purge ran to its end. */
static bool purge_in_race(live_t *live, const char *layout, int write_at, int stop_at)
{
    race.writer = rival_open(live, layout);
    expect_done(rival_step(&race.writer, insert_step(0, FAR_OFF)));
    expect_done(rival_step(&race.writer, json("{'op': 'delete_many', 'filter': {}}")));
    race.position = 0;
    race.write_at = write_at;
    race.stop_at = stop_at;
    race.has_written = false;
    commands_forget(live);
    live->before_command = race_before_command;
    const bool has_ended = appshard_admin_purge(live->things, NULL, NULL, NULL, &live->error);
    live->before_command = NULL;
    set_fail_point("off");
    rival_close(&race.writer);
    return has_ended;
}

static void expect_the_write_is_found(live_t *live, const char *layout)
{
    use_layout(live, layout);
    assert_int_equal(count_of(live, "things"), 1);
    assert_int_equal(count_of(live, "things_by_uid"), 1);
    assert_null(strstr(collection_names(live), "aside"));
}

static void a_write_before_any_command_of_the_purge_is_kept(void **state)
{
    live_t *live = *state;
    use_layout(live, BOTH_BY_DAY);
    int write_at = 1;
    for (;; write_at++) {
        assert_ok(purge_in_race(live, BOTH_BY_DAY, write_at, 0), live->error);
        if (!race.has_written) {
            break;
        }
        expect_the_write_is_found(live, BOTH_BY_DAY);
    }
    assert_true(write_at > 10);
}

/* The fifth command is the first rename, after one look into each collection, one for a dump and
 * another into the first collection. */
enum { FIRST_RENAME = 5 };

static void the_next_purge_finishes_one_that_stopped_at_any_command(void **state)
{
    live_t *live = *state;
    use_layout(live, BOTH_BY_DAY);
    int times_aside = 0;
    for (int stop_at = FIRST_RENAME; !purge_in_race(live, BOTH_BY_DAY, FIRST_RENAME, stop_at);
         stop_at++) {
        use_layout(live, BOTH_BY_DAY);
        times_aside += strstr(collection_names(live), "aside") ? 1 : 0;
        run_job(live, appshard_admin_purge, "{}");
        expect_the_write_is_found(live, BOTH_BY_DAY);
    }
    assert_true(times_aside > 3);
}

static void leave_a_document_aside(live_t *live)
{
    use_layout(live, BOTH_BY_DAY);
    assert_false(purge_in_race(live, BOTH_BY_DAY, FIRST_RENAME, FIRST_RENAME + 1));
    use_layout(live, BOTH_BY_DAY);
}

static void what_is_left_aside_is_seen_by_verify_rename_and_drop(void **state)
{
    live_t *live = *state;
    leave_a_document_aside(live);
    assert_int_equal(
        number_at(run_job(live, appshard_admin_verify, "{}"), "found.unplaced_documents"), 1);
    assert_false(
        appshard_collection_rename(live->things, live->database, "other", false, &live->error));
    assert_contains(live->error.message, "appshard repair");
    run_job(live, appshard_admin_repair, "{}");
    expect_the_write_is_found(live, BOTH_BY_DAY);

    leave_a_document_aside(live);
    expect_done(step_through(live, json("{'op': 'drop'}")));
    assert_string_equal(collection_names(live), "appshard_layouts");
}

static void a_document_whose_id_was_taken_stays_aside(void **state)
{
    live_t *live = *state;
    leave_a_document_aside(live);
    expect_done(step_through(live, insert_step(1, "{'$date': '2999-01-01T01:00:00Z'}")));
    assert_false(appshard_admin_purge(live->things, NULL, NULL, NULL, &live->error));
    assert_contains(live->error.message, "things.aside.log.");
    assert_contains(collection_names(live), "things.aside.log.");
}

/* A write that was held up may make its collection again after the purge has ended. */
static void documents_of_a_forgotten_period_are_named_and_can_be_taken_back(void **state)
{
    live_t *live = *state;
    use_layout(live, RETAIN "period = day\n");
    insert_and_delete_far_off(live);
    assert_int_equal(purge_and_read(live, "empty_periods"), 1);
    expect_done(step_around(
        live, json("{'op': 'insert_one', 'on': 'things_29990101', 'doc': {'ts': %s}}", FAR_OFF)));
    assert_int_equal(
        number_at(run_job(live, appshard_admin_verify, "{}"), "found.unrecorded_collections"), 1);
    run_job(live, appshard_admin_purge, "{}");
    assert_string_equal(string_at(run_job(live, appshard_admin_status, "{}"), "unknown.0"),
                        "things_29990101");
    run_job(live, appshard_admin_repair, "{'takeBack': true}");
    assert_int_equal(count_of(live, "things"), 1);
}

/* No listing shows a collection that an open transaction has made. */
static void a_period_that_an_open_transaction_makes_stays_recorded(void **state)
{
    live_t *live = *state;
    use_layout(live, RETAIN "period = day\n");
    race.writer = rival_open(live, RETAIN "period = day\n");
    race.writer.session = mongoc_client_start_session(race.writer.client, NULL, NULL);
    assert_true(mongoc_client_session_start_transaction(race.writer.session, NULL, NULL));
    expect_done(rival_step(&race.writer, insert_step(1, FAR_OFF)));
    const pthread_t committer = rival_commit_later(&race.writer);
    const int64_t removed = purge_and_read(live, "empty_periods");
    pthread_join(committer, NULL);
    assert_int_equal(removed, 0);
    assert_int_equal(count_of(live, "things"), 1);
    mongoc_client_session_destroy(race.writer.session);
    rival_close(&race.writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_REPLICA_SET(a_purge_makes_the_present_period_and_the_next),
        ON_STANDALONE(a_purge_makes_as_many_periods_as_it_has_dropped),
        ON_REPLICA_SET(a_purge_keeps_the_digests_of_init),
        ON_STANDALONE(a_purge_with_nothing_expired_reads_no_bucket),
        ON_BOTH(an_emptied_far_off_period_costs_nothing_after_a_purge),
        ON_BOTH(a_write_before_any_command_of_the_purge_is_kept),
        ON_STANDALONE(the_next_purge_finishes_one_that_stopped_at_any_command),
        ON_STANDALONE(what_is_left_aside_is_seen_by_verify_rename_and_drop),
        ON_STANDALONE(a_document_whose_id_was_taken_stays_aside),
        ON_STANDALONE(documents_of_a_forgotten_period_are_named_and_can_be_taken_back),
        ON_REPLICA_SET(a_period_that_an_open_transaction_makes_stays_recorded),
    };
    return RUN_LIVE_TESTS(tests);
}
