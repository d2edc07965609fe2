/* Finds by uid. The contenders take short turns, and must all return the same rows. */
#include "bench/bench.h"

#include "support/json.h"
#include "terminal/terminal.h"

enum { FINDS = 4000, TURN = 50, WARM_UIDS = 100, HOT_CLICKS = 500 };

typedef enum { WARM_UID, ANY_UID, THE_HOT_UID } uid_choice_t;

typedef struct {
    const char *work;
    uid_choice_t uids;
    bson_t *opts;
    bool uses_sessions;
} workload_t;

/* The times of the contenders, by their position in the lineup. */
typedef struct {
    double of[CONTENDER_COUNT];
} medians_t;

static bson_t *filter_for(const click_log_t *log, const workload_t *workload, uint64_t number)
{
    if (workload->uids == THE_HOT_UID) {
        return BCON_NEW("uid", HOT_UID);
    }
    /* Each workload reads other uids, so that one does not warm the cache for the next. */
    const uint64_t salt = hash_u64(strlen(workload->work));
    const uint64_t pick = workload->uids == WARM_UID ? number % WARM_UIDS : number;
    return visitor_filter(log, (int64_t)(hash_u64(pick + salt) % (uint64_t)log->count));
}

/* Returns the sum of the answers' digests. */
static uint64_t run_turn(const lineup_t *lineup, size_t position, const workload_t *workload,
                         uint64_t first, samples_t *samples)
{
    const contender_t *contender = lineup->contenders[position];
    bson_t *opts = bson_copy(workload->opts);
    mongoc_client_session_t *session =
        workload->uses_sessions ? mongoc_client_start_session(contender->client, NULL, NULL) : NULL;
    require(!workload->uses_sessions ||
                (session && mongoc_client_session_append(session, opts, NULL)),
            "a session", NULL);
    uint64_t sum = 0;
    for (uint64_t number = first; number < first + TURN; number++) {
        bson_t *filter = filter_for(&lineup->log, workload, number);
        uint64_t digest;
        bson_error_t error;
        const double start = monotonic_seconds();
        require(store_find(&contender->store, filter, opts, &digest, &error), workload->work,
                &error);
        samples_add(samples, (monotonic_seconds() - start) * 1000);
        sum += digest;
        bson_destroy(filter);
    }
    mongoc_client_session_destroy(session);
    bson_destroy(opts);
    return sum;
}

static void run_round(const lineup_t *lineup, const workload_t *workload, uint64_t first,
                      samples_t *samples)
{
    uint64_t digests[CONTENDER_COUNT] = {0};
    for (size_t i = 0; i < lineup->count; i++) {
        const size_t position = (i + first / TURN) % lineup->count;
        digests[position] = run_turn(lineup, position, workload, first, &samples[position]);
    }
    for (size_t i = 0; i < lineup->count; i++) {
        require(digests[i] == digests[0] && digests[i] != 0, "the same rows from all", NULL);
    }
}

/* The first half of the finds is not recorded. It leaves the cache as this workload keeps it. */
static medians_t measure(const lineup_t *lineup, workload_t workload)
{
    samples_t warming[CONTENDER_COUNT] = {0};
    samples_t samples[CONTENDER_COUNT] = {0};
    for (uint64_t first = 0; first < (uint64_t)2 * FINDS; first += TURN) {
        run_round(lineup, &workload, first, first < FINDS ? warming : samples);
    }
    medians_t medians = {0};
    for (size_t i = 0; i < lineup->count; i++) {
        medians.of[i] = record(workload.work, lineup->contenders[i]->title, &samples[i], "ms");
        samples_clear(&warming[i]);
    }
    bson_destroy(workload.opts);
    return medians;
}

static void append_hot_click(const click_log_t *log, int64_t number, bson_t *doc)
{
    const int64_t first = click_log_first_of_day(log, 1);
    bson_t click = BSON_INITIALIZER;
    click_append(log, first + number * (log->count / HOT_CLICKS), &click);
    BSON_APPEND_UTF8(doc, "uid", HOT_UID);
    bson_copy_to_excluding_noinit(&click, doc, "uid", NULL);
    bson_destroy(&click);
}

static void measure_latest(const lineup_t *lineup)
{
    for (size_t i = 0; i < lineup->count; i++) {
        const contender_t *contender = lineup->contenders[i];
        load_t load = {.log = &lineup->log, .end = HOT_CLICKS, .append = append_hot_click};
        bson_error_t error;
        require(store_load(&contender->store, contender->pool, &load, &error), "a load", &error);
    }
    bson_t *opts = BCON_NEW("sort", "{", "ts", BCON_INT32(-1), "}", "limit", BCON_INT32(20));
    measure(lineup,
            (workload_t){"The latest 20 documents of a uid with 500", THE_HOT_UID, opts, false});
}

static void record_narrow_targets(const char *work, const medians_t *medians)
{
    const double *of = medians->of;
    record_target((target_t){text_of("%s, as shipped: share of the time", work),
                             of[SHIPPED] / of[BASELINE], 1.1, 0.9});
    record_target((target_t){"The same with log only", of[LOG_ONLY] / of[BASELINE], 2.3, 1.3});
}

/* It waits for a uid, and answers with the median of its finds and with their number of rows. */
static child_t start_php(const contender_t *contender, const click_log_t *log)
{
    const char *const arguments[] = {command_path(),          "run",          "--", "php",
                                     "tests/bench/finds.php", contender->uri, NULL};
    if (!contender->layout) {
        return child_start(arguments + 3);
    }
    char *text = layout_text(contender->database, contender->layout, log);
    export_layout(contender, text);
    bson_free(text);
    return child_start(arguments);
}

static int64_t run_php_turn(const child_t *php, const char *uid, samples_t *samples)
{
    char line[64] = "";
    require(fprintf(php->input, "%s\n", uid) > 0 && fflush(php->input) == 0 &&
                fgets(line, sizeof line, php->output),
            "PHP", NULL);
    char *rest;
    samples_add(samples, strtod(line, &rest));
    return strtoll(rest, NULL, 10);
}

static void measure_php(const lineup_t *lineup, const char *work, const char *uid)
{
    child_t programs[LOG_ONLY + 1];
    samples_t samples[LOG_ONLY + 1] = {0};
    for (int turn = 0; turn < FINDS / TURN; turn++) {
        int64_t rows[LOG_ONLY + 1];
        for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
            /* Each must have read the file with its layout before the next one's is written. */
            if (turn == 0) {
                programs[id] = start_php(lineup->contenders[id], &lineup->log);
            }
            rows[id] = run_php_turn(&programs[id], uid, &samples[id]);
            require(rows[id] > 0 && rows[id] == rows[BASELINE], "the same rows from all", NULL);
        }
    }
    medians_t medians = {0};
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        child_finish(&programs[id]);
        medians.of[id] = record(work, lineup->contenders[id]->title, &samples[id], "ms");
    }
    record_narrow_targets(work, &medians);
}

void measure_finds(const lineup_t *lineup)
{
    const medians_t warm = measure(
        lineup, (workload_t){"Four fields by uid, warm", WARM_UID, narrow_find_options(), false});
    for (size_t i = 0; i < lineup->count; i++) {
        lineup->contenders[i]->warm_find_milliseconds = warm.of[i];
    }
    const medians_t in_session = measure(
        lineup, (workload_t){"The same in a session", WARM_UID, narrow_find_options(), true});
    record_narrow_targets("Four fields by uid", &warm);
    record_narrow_targets("Four fields by uid, in a session", &in_session);
    measure(lineup, (workload_t){"Four fields of any uid", ANY_UID, narrow_find_options(), false});
    const medians_t whole =
        measure(lineup, (workload_t){"Whole documents of any uid", ANY_UID, bson_new(), false});
    measure(lineup, (workload_t){"Whole documents by uid, warm", WARM_UID, bson_new(), false});
    measure_latest(lineup);
    const visitor_t visitor = click_visitor(&lineup->log, lineup->log.count - 1);
    measure_php(lineup, "Four fields by uid, from PHP", visitor.text);
    measure_php(lineup, "Four fields of a uid with 500, from PHP", HOT_UID);
    record_target((target_t){"Whole documents of any uid, as shipped: share of the time",
                             whole.of[SHIPPED] / whole.of[BASELINE], 1.8, 1});
}
