/* Every call, through each way in, against the driver on one collection. All data is in the cache,
 * where a layout's own work shows most. The three servers get the same steps, and must agree. */
#include "bench/bench.h"

#include "bench/call_table.h"
#include "support/front_process.h"
#include "support/json.h"
#include "support/results.h"
#include "support/steps.h"
#include "terminal/terminal.h"

#include <signal.h>

#define DATABASE "calls"

enum { RENAMED, PRELOADED, FRONT, WAYS };
enum { LEAST_TURNS = 3, MOST_TURNS = 25, SLOW_CALL_SECONDS = 3 };
static const double SECONDS_FOR_A_CALL = 0.7;
static const char *const WAY_NAMES[WAYS] = {"renamed", "preloaded", "front"};

typedef struct {
    contender_t *contender;
    side_t sides[WAYS];
    front_process_t front;
    child_t preloaded; /* It takes steps, and gives each one's result with its time. */
} ways_t;

static bson_t *time_step(const side_t *side, const bson_t *step)
{
    const double start = monotonic_seconds();
    bson_t *result = side->run(side, step);
    const double seconds = monotonic_seconds() - start;
    BSON_APPEND_INT64(result, "nanoseconds", (int64_t)(seconds * 1e9));
    return result;
}

void serve_preloaded_steps(void)
{
    const side_t side = {run_on_driver, mongoc_client_new(getenv("APPSHARD_URI")), DATABASE, NULL,
                         NULL};
    for (const bson_t *step; (step = receive_document(stdin)); json_release()) {
        send_document(stdout, time_step(&side, step));
    }
    mongoc_client_destroy(side.client);
}

/* ---- The ways ---- */

/* A rename needs a second name with the same layout, which is "flicks". */
static char *layouts_text(const contender_t *contender, const history_t *history)
{
    char *first = layout_text(DATABASE, contender->layout, &history->log);
    char *second = bson_strdup(first);
    for (char *name = second; (name = strstr(name, "clicks"));) {
        name[0] = 'f';
    }
    char *both = bson_strdup_printf("%s%s", first, second);
    bson_free(second);
    bson_free(first);
    return both;
}

static ways_t ways_open(contender_t *contender, const history_t *history, const char *program)
{
    contender_create(contender, DATABASE, &history->log);
    load_t load = {.log = &history->log, .end = history->log.count, .append = history_append};
    bson_error_t error;
    require(store_load(&contender->store, contender->pool, &load, &error), "a load", &error);
    (void)contender_settle(contender);
    const side_t plain = {run_on_driver, contender->client, DATABASE, NULL, NULL};
    ways_t ways = {.contender = contender, .sides = {plain, plain, plain}};
    if (!contender->layout) {
        return ways;
    }
    char *text = layouts_text(contender, history);
    export_layout(contender, text);
    ways.sides[RENAMED].run = run_on_library;
    ways.sides[RENAMED].shard = appshard_new_from_text(text, NULL);
    bson_free(text);
    ways.front =
        front_process_start(getenv("APPSHARD_CONFIG"), contender->uri, "--socket",
                            text_of("%s/%d.sock", getenv("SERVERS_FOLDER"), (int)contender->id));
    ways.sides[FRONT].client = mongoc_client_new(ways.front.uri);
    ways.preloaded =
        child_start((const char *[]){command_path(), "run", "--", program, "--steps", NULL});
    return ways;
}

static void ways_close(const ways_t *ways)
{
    if (ways->contender->layout) {
        child_finish(&ways->preloaded);
        mongoc_client_destroy(ways->sides[FRONT].client);
        require(front_process_stop(&ways->front, SIGTERM), "the front's end", NULL);
        appshard_destroy(ways->sides[RENAMED].shard);
    }
}

static const bson_t *run_by(const ways_t *ways, size_t way, const bson_t *step)
{
    const bson_t *result;
    if (way == PRELOADED && ways->contender->layout) {
        send_document(ways->preloaded.input, step);
        result = receive_document(ways->preloaded.output);
    } else {
        result = time_step(&ways->sides[way], step);
    }
    require(result && number_at(result, "ok"), text_of("%.500s", json_text(result)), NULL);
    return result;
}

/* ---- The table ---- */

static const bson_t *step_of(const history_t *history, const timed_call_t *call, const char *text)
{
    const char *on = strncmp(text, "'on'", strlen("'on'")) == 0 ? "" : "'on': 'clicks', ";
    return json("{%s%s}", on, history_fill_in(history, call, text));
}

/* Comparing texts takes longer than the calls, so only each way's first turn does. A command's
 * reply describes the collections, and has no equal. */
static void run_turn(const ways_t *all, const history_t *history, const timed_call_t *call,
                     size_t way, samples_t samples[LOG_ONLY + 1][WAYS])
{
    const bson_t *before = call->before ? step_of(history, call, call->before) : NULL;
    const bson_t *step = step_of(history, call, call->step);
    const bson_t *after = call->after ? step_of(history, call, call->after) : NULL;
    const bool compares = samples[BASELINE][way].count == 0 && !has(step, "doc.listCollections") &&
                          strcmp(string_at(step, "op"), "list_indexes") != 0;
    const char *expected = NULL;
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        if (before) {
            run_by(&all[id], way, before);
        }
        const bson_t *result = run_by(&all[id], way, step);
        samples_add(&samples[id][way], (double)number_at(result, "nanoseconds") / 1e6);
        if (compares && has(result, "docs")) {
            const char *docs =
                comparable(part(result, "docs"), ANY_ORDER | ANY_FIELD_ORDER | ANY_NUMBER_TYPE);
            expected = id == BASELINE ? docs : expected;
            require(expected && strcmp(docs, expected) == 0, call->title, NULL);
        }
        if (after) {
            run_by(&all[id], way, after);
        }
    }
    json_release();
}

static void measure_call(const ways_t *all, const history_t *history, const timed_call_t *call,
                         const char *work)
{
    samples_t samples[LOG_ONLY + 1][WAYS] = {0};
    const double start = monotonic_seconds();
    for (int turn = 0; turn < MOST_TURNS; turn++) {
        if (monotonic_seconds() - start >
            (turn < LEAST_TURNS ? SLOW_CALL_SECONDS : SECONDS_FOR_A_CALL)) {
            break;
        }
        for (size_t way = 0; way < WAYS; way++) {
            run_turn(all, history, call, way, samples);
        }
    }
    printf("  %-36s %9.2f", call->title, samples_percentile(&samples[BASELINE][RENAMED], 0.5));
    double plain[WAYS];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        for (size_t way = 0; way < WAYS; way++) {
            const double median =
                record_quietly(text_of("%s: %s", work, call->title),
                               text_of("%s, %s", all[id].contender->title, WAY_NAMES[way]),
                               &samples[id][way], "ms");
            if (id == BASELINE) {
                plain[way] = median;
            } else {
                printf(" %9.1f", median / plain[way]);
            }
            if (call->must > 0 && id == SHIPPED && way == RENAMED) {
                record_target((target_t){text_of("%s: %s", work, call->title), median / plain[way],
                                         call->must, call->aim});
            }
        }
    }
    putchar('\n');
}

static void measure_history(contender_t *contenders, const history_t *history, int days,
                            const char *program)
{
    ways_t all[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        all[id] = ways_open(&contenders[id], history, program);
    }
    char work[80];
    bson_snprintf(work, sizeof work, "Calls on %s clicks over %d days",
                  figure_count(history->log.count).text, days);
    printf("\n%s: the baseline's milliseconds, and how many times as long the layouts take\n",
           work);
    printf("  %46s %29s %29s\n  %-36s %9s", "", "as shipped", "log only", "", "baseline");
    for (size_t column = 0; column < (size_t)LOG_ONLY * WAYS; column++) {
        printf(" %9s", WAY_NAMES[column % WAYS]);
    }
    putchar('\n');
    const char *wanted = getenv("CALL");
    for (size_t i = 0; i < TIMED_CALL_COUNT; i++) {
        if (!wanted || strstr(TIMED_CALLS[i].title, wanted)) {
            measure_call(all, history, &TIMED_CALLS[i], work);
        }
    }
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        ways_close(&all[LOG_ONLY - id]);
    }
    if (!wanted || strcmp(wanted, "verbs") == 0) {
        measure_verbs(contenders, history, work);
    }
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        contender_drop(&contenders[id]);
    }
}

void measure_calls(contender_t contenders[CONTENDER_COUNT], const char *program)
{
    static const struct {
        int64_t clicks;
        int days;
    } SIZES[] = {{5000, 2}, {100000, 30}};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        const history_t history = history_new(SIZES[i].clicks, SIZES[i].days);
        measure_history(contenders, &history, SIZES[i].days, program);
    }
}
