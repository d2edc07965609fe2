/* Writers of an earlier release and of this build race on one database. The program starts itself
 * again for each writer, and gives some of them the library that EARLIER_LIBRARY names. */
#include "support/live.h"

#include "clicks.h"
#include "faults/ledger.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WRITERS = 4, ROUNDS = 20, CALLS_PER_ROUND = 150 };
enum { ARGUMENT_URI = 1, ARGUMENT_DATABASE, ARGUMENT_LEDGER, ARGUMENT_SEED, ARGUMENT_COUNT };

static bool runs_on_preloaded_library(void)
{
    Dl_info found;
    const char *wanted = getenv("LD_PRELOAD");
    return wanted && dladdr(dlsym(RTLD_DEFAULT, "appshard_get_collection"), &found) &&
           strcmp(found.dli_fname, wanted) == 0;
}

static int run_writer(char **arguments)
{
    if (getenv("LD_PRELOAD") && !runs_on_preloaded_library()) {
        fprintf(stderr, "the earlier library was not loaded\n");
        return 1;
    }
    mongoc_init();
    mongoc_log_set_handler(NULL, NULL);
    live_t live = {.client = mongoc_client_new(arguments[ARGUMENT_URI])};
    bson_strncpy(live.database, arguments[ARGUMENT_DATABASE], sizeof live.database);
    use_layout(&live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_open((int)strtol(arguments[ARGUMENT_LEDGER], NULL, 10));
    for (uint64_t step = strtoull(arguments[ARGUMENT_SEED], NULL, 10) << 32U; !ledger->stop;
         step++) {
        if (!ledger_write(ledger, live.things, hash_u64(step), &live.error)) {
            fprintf(stderr, "%s\n", live.error.message);
            return 1;
        }
    }
    return 0;
}

/* `library` is NULL for a writer of this build. */
static pid_t start_writer(const live_t *live, const ledger_t *ledger, int seed, const char *library)
{
    fflush(NULL);
    const pid_t child = fork();
    if (child != 0) {
        return child;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (library) {
        setenv("LD_PRELOAD", library, 1);
    }
    execl("/proc/self/exe", "writer", live->uri, live->database, text_of("%d", ledger->file),
          text_of("%d", seed), (char *)NULL);
    _exit(1);
}

static void race_once(const live_t *live, ledger_t *ledger, int round, const char *earlier)
{
    pid_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        writers[i] = start_writer(live, ledger, round * WRITERS + i, i % 2 == 0 ? earlier : NULL);
    }
    const int64_t goal = ledger->calls + CALLS_PER_ROUND;
    for (const time_t start = time(NULL); ledger->calls < goal; usleep(1000)) {
        assert_true(time(NULL) - start < 120);
    }
    ledger->stop = true;
    for (int i = 0; i < WRITERS; i++) {
        int status;
        assert_int_equal(waitpid(writers[i], &status, 0), writers[i]);
        assert_int_equal(status, 0);
    }
    ledger->stop = false;
}

static void two_releases_write_one_database(void **state)
{
    live_t *live = *state;
    const char *earlier = getenv("EARLIER_LIBRARY");
    assert_non_null(earlier);
    use_layout(live, LOG_AND_QUERY);
    ledger_t *ledger = ledger_new(live->things);
    for (int round = 0; round < ROUNDS; round++) {
        race_once(live, ledger, round, earlier);
        expect_clean(live);
    }
    print_message("  %" PRId64 " writes\n", (int64_t)ledger->calls);
    assert_true(ledger_holds(ledger, live->things));
    ledger_destroy(ledger);
}

int main(int count, char **arguments)
{
    if (count == ARGUMENT_COUNT) {
        return run_writer(arguments);
    }
    const struct CMUnitTest tests[] = {ON_BOTH(two_releases_write_one_database)};
    return RUN_LIVE_TESTS(tests);
}
