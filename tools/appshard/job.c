/* Runs one of the library's jobs from the command line. */
#include "appshard/cli.h"

#include "appshard/interrupt.h"
#include "input/dates.h"
#include "terminal/report.h"

/* Returning false is how a job is told to stop. */
static bool draw_progress(const char *step, int64_t done, int64_t total, void *context)
{
    progress_draw(context, step, done, total, NULL);
    return !interrupt_was_caught();
}

static void append_flags(const cli_t *cli, bson_t *opts)
{
    static const struct {
        option_t option;
        const char *name;
    } FLAGS[] = {{OPTION_DRY_RUN, "dryRun"},
                 {OPTION_ABANDON, "abandon"},
                 {OPTION_CLEAN_UP, "cleanUp"},
                 {OPTION_MOVE, "move"},
                 {OPTION_RENAME_LOG, "renameLog"},
                 {OPTION_TAKE_BACK, "takeBack"},
                 {OPTION_END_RETENTION, "endRetention"}};
    for (size_t i = 0; i < sizeof FLAGS / sizeof FLAGS[0]; i++) {
        if (cli->options[FLAGS[i].option]) {
            BSON_APPEND_BOOL(opts, FLAGS[i].name, true);
        }
    }
}

static exit_code_t append_since(cli_t *cli, bson_t *opts)
{
    const char *since = cli->options[OPTION_SINCE];
    if (!since) {
        return EXIT_OK;
    }
    int64_t time = 0;
    if (!date_from_age(since, &time) && !date_from_iso(since, &time)) {
        return cli_fail(cli, EXIT_USAGE,
                        "--since takes an age such as 90m, 36h or 2d, or a time such as "
                        "2026-12-25T08:00Z; not \"%s\"",
                        since);
    }
    BSON_APPEND_DATE_TIME(opts, "since", time);
    return EXIT_OK;
}

static exit_code_t append_rate(cli_t *cli, bson_t *opts)
{
    const exit_code_t code = cli_append_count(cli, opts, "rate", OPTION_RATE);
    if (code != EXIT_OK) {
        return code;
    }
    if (report_has(opts, "rate") && report_int(opts, "rate") == 0) {
        return cli_fail(cli, EXIT_USAGE, "--rate must be above 0");
    }
    return EXIT_OK;
}

static exit_code_t run_and_report(cli_t *cli, job_fn job, const bson_t *opts, print_fn print)
{
    const appshard_progress_t progress = {draw_progress, &cli->progress};
    bson_t reply;
    bson_error_t error;
    interrupt_catch();
    const bool ok = job(cli->collection, opts, &progress, &reply, &error);
    const bool has_faults = report_has(&reply, "clean") && !report_int(&reply, "clean");
    const exit_code_t code = cli_report(cli, ok, &reply, &error, print);
    return code == EXIT_OK && has_faults ? EXIT_FAULTS : code;
}

exit_code_t cli_run_job(cli_t *cli, job_fn job, print_fn print)
{
    bson_t opts = BSON_INITIALIZER;
    append_flags(cli, &opts);
    exit_code_t code = append_since(cli, &opts);
    if (code == EXIT_OK) {
        code = append_rate(cli, &opts);
    }
    if (code == EXIT_OK) {
        code = cli_append_count(cli, &opts, "ahead", OPTION_AHEAD);
    }
    if (code == EXIT_OK) {
        code = cli_append_count(cli, &opts, "wait", OPTION_WAIT);
    }
    if (code == EXIT_OK) {
        code = run_and_report(cli, job, &opts, print);
    }
    bson_destroy(&opts);
    return code;
}
