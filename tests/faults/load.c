/* load CLICKS CALLS_PER_SECOND: mixed calls on clicklog.clicks of $APPSHARD_CONFIG, which holds
 * `clicklog --print CLICKS`, until SIGTERM. Any error, miss or lost write fails it. */
#include "clicks.h"
#include "faults/ledger.h"
#include "terminal/connect.h"
#include "terminal/terminal.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 6, CALLS_PER_WRITE = 4, MAX_PRINTED_FAULTS = 10 };

static struct {
    appshard_t *router;
    mongoc_client_pool_t *pool;
    ledger_t *ledger;
    click_log_t log;
    uint8_t *clicks_of; /* for each visitor */
    double rate;
    double started_at;
    _Atomic uint64_t calls;
    _Atomic int64_t faults;
    _Atomic int64_t longest_microseconds;
} load;

static bool find_visitor(appshard_collection_t *clicks, uint64_t random_bits, bson_error_t *error)
{
    const int64_t number = (int64_t)(random_bits / 8 % (uint64_t)load.log.count);
    const visitor_t visitor = click_visitor(&load.log, number);
    bson_t *filter = BCON_NEW("uid", BCON_UTF8(visitor.text));
    bson_t *opts =
        random_bits % 8 == 0 ? NULL : BCON_NEW("projection", "{", "ts", BCON_INT32(1), "}");
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(clicks, filter, opts, NULL);
    int found = 0;
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc);) {
        found++;
    }
    const int expected = load.clicks_of[click_visitor_number(&load.log, number)];
    bson_set_error(error, 0, 0, "%s has %d clicks, and %d were found", visitor.text, expected,
                   found);
    const bool ok = !appshard_cursor_error(cursor, error) && found == expected;
    appshard_cursor_destroy(cursor);
    bson_destroy(opts);
    bson_destroy(filter);
    return ok;
}

static bool write_or_find(appshard_collection_t *clicks, uint64_t call, bson_error_t *error)
{
    if (call % CALLS_PER_WRITE == 0) {
        return ledger_write(load.ledger, clicks, hash_u64(call), error);
    }
    return find_visitor(clicks, hash_u64(call), error);
}

static void record_duration(int64_t microseconds)
{
    int64_t longest = load.longest_microseconds;
    while (microseconds > longest) {
        if (atomic_compare_exchange_weak(&load.longest_microseconds, &longest, microseconds)) {
            return;
        }
    }
}

static void *call_until_stopped(void *unused)
{
    mongoc_client_t *client = mongoc_client_pool_pop(load.pool);
    appshard_collection_t *clicks =
        appshard_get_collection(load.router, client, "clicklog", "clicks");
    while (!load.ledger->stop) {
        const uint64_t call = load.calls++;
        const double early = load.started_at + (double)call / load.rate - monotonic_seconds();
        usleep(early > 0 ? (useconds_t)(early * 1e6) : 0);
        bson_error_t error;
        const double start = monotonic_seconds();
        if (!write_or_find(clicks, call, &error)) {
            const int64_t earlier_faults = load.faults++;
            if (earlier_faults < MAX_PRINTED_FAULTS) {
                printf("%s\n", error.message);
            }
        }
        record_duration((int64_t)((monotonic_seconds() - start) * 1e6));
    }
    appshard_collection_destroy(clicks);
    mongoc_client_pool_push(load.pool, client);
    return unused;
}

int main(int argc, char **argv)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    mongoc_init();
    log_to_standard_error();
    BSON_ASSERT(argc == 3);
    load.log = click_log_new(strtoll(argv[1], NULL, 10));
    load.rate = strtod(argv[2], NULL);
    load.clicks_of = bson_malloc0((size_t)load.log.count + 1);
    for (int64_t number = 0; number < load.log.count; number++) {
        load.clicks_of[click_visitor_number(&load.log, number)]++;
    }
    load.router = appshard_new(NULL, NULL);
    load.pool = connect_pool(appshard_get_uri(load.router), "load", NULL);
    mongoc_client_t *client = mongoc_client_pool_pop(load.pool);
    appshard_collection_t *clicks =
        appshard_get_collection(load.router, client, "clicklog", "clicks");
    bson_t *earlier = BCON_NEW("_id", "{", "$gte", BCON_INT32(0), "}");
    BSON_ASSERT(appshard_collection_delete_many(clicks, earlier, NULL, NULL, NULL));
    load.ledger = ledger_new(clicks);
    load.started_at = monotonic_seconds();
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        BSON_ASSERT(pthread_create(&threads[i], NULL, call_until_stopped, NULL) == 0);
    }
    puts("running");
    int signal_number;
    sigwait(&ending, &signal_number);
    load.ledger->stop = true;
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    printf("%" PRIu64 " calls, %.0f a second; %" PRId64
           " errors or misses; the longest took %.2f s\n",
           (uint64_t)load.calls, (double)load.calls / (monotonic_seconds() - load.started_at),
           (int64_t)load.faults, (double)load.longest_microseconds / 1e6);
    fflush(stdout);
    _exit(ledger_holds(load.ledger, clicks) && load.faults == 0 ? 0 : 1);
}
