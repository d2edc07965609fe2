/* Racing writers, killed writers, a killed server and a primary that steps down. */
#include "support/live.h"

#include "clicks.h"
#include "faults/ledger.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RACERS = 8, MAX_ARGUMENTS = 64 };

static int quick_or_long(int quick, int long_run)
{
    return getenv("FAULTS_LONG") ? long_run : quick;
}

static pid_t start_writer(const live_t *live, ledger_t *ledger, const char *options)
{
    static uint64_t writers;
    const char *uri = text_of("%s%s%s", live->uri, strchr(live->uri, '?') ? "&" : "/?", options);
    writers++;
    fflush(NULL);
    const pid_t child = fork();
    if (child != 0) {
        return child;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    mongoc_log_set_handler(NULL, NULL);
    appshard_collection_t *things = appshard_get_collection(live->shard, mongoc_client_new(uri),
                                                            live->database, STEP_COLLECTION);
    bson_error_t error;
    /* A failed write may leave rows unfinished, and one that succeeds finishes them. So the writer
     * stops only after a success. */
    bool ok = true;
    for (uint64_t step = writers << 32U; !ledger->stop || !ok; step++) {
        ok = ledger_write(ledger, things, hash_u64(step), &error);
        if (!ok && strcmp(options, "w=1") == 0) {
            fprintf(stderr, "%s\n", error.message);
        }
        if (!ok) {
            usleep(20000);
        }
    }
    _exit(0);
}

static void wait_for_calls(const ledger_t *ledger, int64_t more)
{
    const int64_t goal = ledger->calls - ledger->errors + more;
    for (const time_t start = time(NULL); ledger->calls - ledger->errors < goal; usleep(200)) {
        assert_true(time(NULL) - start < 120);
    }
}

static void stop_writers(ledger_t *ledger, const pid_t *writers, size_t count)
{
    ledger->stop = true;
    for (size_t i = 0; i < count; i++) {
        int status;
        assert_int_equal(waitpid(writers[i], &status, 0), writers[i]);
        assert_int_equal(status, 0);
    }
    ledger->stop = false;
}

static void check_and_destroy_ledger(live_t *live, ledger_t *ledger)
{
    print_message("  %" PRId64 " writes, %" PRId64 " errors\n", (int64_t)ledger->calls,
                  (int64_t)ledger->errors);
    assert_true(ledger_holds(ledger, live->things));
    expect_clean(live);
    ledger_destroy(ledger);
}

/* A later write to a document would repair a row that a race had left wrong. So the writers run in
 * many short rounds, with a check after each. */
static void eight_writers_race(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_new(live->things);
    for (int round = 0; round < quick_or_long(10, 200); round++) {
        pid_t writers[RACERS];
        for (size_t i = 0; i < RACERS; i++) {
            writers[i] = start_writer(live, ledger, "w=1");
        }
        wait_for_calls(ledger, 60);
        stop_writers(ledger, writers, RACERS);
        expect_clean(live);
    }
    assert_int_equal(ledger->errors, 0);
    check_and_destroy_ledger(live, ledger);
}

/* A new process's first write must finish all that is left, even one that changes nothing. */
static void write_as_new_process(live_t *live)
{
    use_layout(live, LOG_AND_QUERY);
    expect_done(step_through(live, json("{'op': 'delete_one', 'filter': {'_id': 'none'}}")));
}

static void a_writer_is_killed(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_new(live->things);
    for (int kills = 1; kills <= quick_or_long(20, 1000); kills++) {
        const pid_t writer = start_writer(live, ledger, "w=1");
        wait_for_calls(ledger, 1);
        usleep((useconds_t)(hash_u64((uint64_t)kills) % 10000));
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
        /* The server would keep the killed writer's transaction open for a minute. */
        (void)mongoc_client_command_simple(live->client, "admin", json("{'killAllSessions': []}"),
                                           NULL, NULL, NULL);
        if (kills % 10 == 0) {
            write_as_new_process(live);
            expect_clean(live);
        }
    }
    check_and_destroy_ledger(live, ledger);
}

static size_t read_file(const char *path, char *buffer, size_t size)
{
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    const size_t length = fread(buffer, 1, size - 1, file);
    buffer[length] = '\0';
    fclose(file);
    return length;
}

/* Kills the test's own server by the id in its folder, and starts it again as it was started. */
static void restart_server(live_t *live, bool checks_outage)
{
    const char *variable = is_standalone(live) ? "TEST_STANDALONE" : "TEST_REPLICA_SET";
    const char *pid_path = text_of("%s/%s/pid", getenv("SERVERS_FOLDER"), variable);
    char words[4096];
    char *arguments[MAX_ARGUMENTS] = {0};
    read_file(pid_path, words, sizeof words);
    const pid_t server = (pid_t)strtol(words, NULL, 10);
    const size_t length = read_file(text_of("/proc/%d/cmdline", (int)server), words, sizeof words);
    for (size_t at = 0, count = 0; at < length; at += strlen(words + at) + 1) {
        arguments[count++] = words + at;
    }
    /* The id may have been reused, so the process must have the server's folder in
     * its arguments. */
    assert_non_null(memmem(words, length, pid_path, strlen(pid_path) - strlen("pid")));
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    usleep(500000);
    if (checks_outage) {
        assert_false(
            number_at(step_through(live, json("{'op': 'find', 'filter': {'uid': 1}}")), "ok"));
        assert_false(number_at(step_through(live, json("{'op': 'count_documents'}")), "ok"));
    }
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        setsid();
        if (!freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr)) {
            _exit(1);
        }
        if (arguments[0]) {
            execv(arguments[0], arguments);
        }
        _exit(1);
    }
    FILE *file = fopen(pid_path, "we");
    assert_non_null(file);
    assert_true(fprintf(file, "%d\n", (int)child) > 0);
    assert_int_equal(fclose(file), 0);
}

static void reconnect(live_t *live)
{
    for (int tries = 0; !mongoc_client_command_simple(live->client, "admin", json("{'ping': 1}"),
                                                      NULL, NULL, NULL);
         tries++) {
        assert_true(tries < 100);
        usleep(200000);
    }
}

static void the_server_is_killed(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_new(live->things);
    const pid_t writers[] = {start_writer(live, ledger, "w=1&journal=true"),
                             start_writer(live, ledger, "w=1&journal=true")};
    for (int round = 0; round < quick_or_long(1, 10); round++) {
        wait_for_calls(ledger, 100);
        restart_server(live, round == 0);
    }
    wait_for_calls(ledger, 20);
    stop_writers(ledger, writers, 2);
    reconnect(live);
    write_as_new_process(live);
    check_and_destroy_ledger(live, ledger);
}

static int on_three_nodes(void **state)
{
    return connect_to(state, "TEST_THREE_NODES");
}

static void the_primary_steps_down(void **state)
{
    live_t *live = *state;
    use_layout(live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_new(live->things);
    const pid_t writers[] = {start_writer(live, ledger, "w=majority"),
                             start_writer(live, ledger, "w=majority")};
    for (int round = 0; round < quick_or_long(2, 20);) {
        wait_for_calls(ledger, 60);
        const bson_t *step_down = json("{'replSetStepDown': 3, 'secondaryCatchUpPeriodSecs': 2}");
        if (mongoc_client_command_simple(live->client, "admin", step_down, NULL, NULL, NULL)) {
            round++;
        }
    }
    wait_for_calls(ledger, 20);
    stop_writers(ledger, writers, 2);
    reconnect(live);
    check_and_destroy_ledger(live, ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(eight_writers_race),
        ON_BOTH(a_writer_is_killed),
        ON_BOTH(the_server_is_killed),
        cmocka_unit_test_setup_teardown(the_primary_steps_down, on_three_nodes, live_teardown),
    };
    return RUN_LIVE_TESTS(tests);
}
