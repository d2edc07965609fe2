/* The command's verbs on a layout, against the same on a collection that is not split. */
#include "bench/bench.h"

#include "support/json.h"
#include "terminal/terminal.h"

enum { MAX_ARGUMENTS = 4, IMPORTED_CLICKS = 20000, TURNS = 5, SECONDS_FOR_A_VERB = 2 };

/* A migration has no counterpart on one collection; see reshard.c. `drop` must come last. */
static const char *const VERBS[][MAX_ARGUMENTS] = {
    {"check"},
    {"init"},
    {"find", "{'uid': @uid}"},
    {"export"},
    {"count"},
    {"aggregate", "[{'$sortByCount': '$channel'}]"},
    {"command", "{'distinct': 'clicks', 'key': 'country'}"},
    {"explain", "{'uid': @uid}", "--run"},
    {"analyze", "uid"},
    {"status"},
    {"verify"},
    {"repair"},
    {"delete", "{'uid': @uid}"},
    {"import", "@file"},
    {"purge"},
    {"drop", "--yes"},
};

static const char *write_clicks(void)
{
    const char *path = text_of("%s/clicks.jsonl", getenv("SERVERS_FOLDER"));
    const click_log_t log = click_log_new(IMPORTED_CLICKS);
    FILE *file = fopen(path, "we");
    require(file && clicks_print(&log, file) && fclose(file) == 0, path, NULL);
    return path;
}

static const char *argument_of(const history_t *history, const char *text)
{
    if (strcmp(text, "@file") == 0) {
        return write_clicks();
    }
    char *filled = text_of("%s", history_fill_in(history, NULL, text));
    for (char *quote = filled; (quote = strchr(quote, '\''));) {
        *quote = '"';
    }
    return filled;
}

static double time_verb(const contender_t *contender, const history_t *history,
                        const char *const *arguments, double *megabytes)
{
    char *text =
        layout_text(contender->database, contender->layout ? contender->layout : "", &history->log);
    export_layout(contender, text);
    bson_free(text);
    const double start = monotonic_seconds();
    const child_t child = child_start(arguments);
    const double peak = child_finish(&child);
    *megabytes = BSON_MAX(*megabytes, peak);
    return (monotonic_seconds() - start) * 1000;
}

static void measure_verb(const contender_t *contenders, const history_t *history,
                         const char *const *verb, const char *work)
{
    const bool is_repeatable = strcmp(verb[0], "purge") != 0 && strcmp(verb[0], "drop") != 0;
    samples_t samples[LOG_ONLY + 1] = {0};
    double megabytes = 0;
    const double end = monotonic_seconds() + SECONDS_FOR_A_VERB;
    for (int turn = 0; turn < (is_repeatable ? TURNS : 1) && monotonic_seconds() < end; turn++) {
        const char *arguments[MAX_ARGUMENTS + 3] = {command_path(), verb[0], "clicks"};
        for (size_t i = 1; verb[i]; i++) {
            arguments[i + 2] = argument_of(history, verb[i]);
        }
        for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
            samples_add(&samples[id], time_verb(&contenders[id], history, arguments, &megabytes));
        }
    }
    double medians[LOG_ONLY + 1];
    for (contender_id_t id = 0; id <= LOG_ONLY; id++) {
        medians[id] = record_quietly(text_of("%s: appshard %s", work, verb[0]),
                                     contenders[id].title, &samples[id], "ms");
    }
    printf("  appshard %-27s %9.2f %9.1f %29.1f   at most %.0f MB\n", verb[0], medians[BASELINE],
           medians[SHIPPED] / medians[BASELINE], medians[LOG_ONLY] / medians[BASELINE], megabytes);
    json_release();
}

void measure_verbs(const contender_t contenders[CONTENDER_COUNT], const history_t *history,
                   const char *work)
{
    /* The jobs need a record. Under a layout of one collection an adoption moves nothing. */
    double megabytes = 0;
    time_verb(&contenders[BASELINE], history,
              (const char *[]){command_path(), "adopt", "clicks", "--json", NULL}, &megabytes);
    for (size_t i = 0; i < COUNT_OF(VERBS); i++) {
        measure_verb(contenders, history, VERBS[i], work);
    }
}
