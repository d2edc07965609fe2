/* Runs one of the library's jobs from the command line. */
#include "appshard/cli.h"

#include "appshard/interrupt.h"
#include "input/dates.h"
#include "terminal/report.h"

static bool draw_progress(const char *step, int64_t done, int64_t total, void *context)
{
    progress_draw(context, step, done, total, NULL);
    return !interrupt_was_caught();
}

static exit_code_t append_options(cli_t *cli, bson_t *opts)
{
    static const struct {
        option_t option;
        const char *name;
    } FLAGS[] = {{OPTION_DRY_RUN, "dryRun"},
                 {OPTION_ABANDON, "abandon"},
                 {OPTION_CLEAN_UP, "cleanUp"},
                 {OPTION_MOVE, "move"}};
    for (size_t i = 0; i < sizeof FLAGS / sizeof FLAGS[0]; i++) {
        if (cli->options[FLAGS[i].option]) {
            BSON_APPEND_BOOL(opts, FLAGS[i].name, true);
        }
    }
    const char *since = cli->options[OPTION_SINCE];
    int64_t time = 0;
    if (since && !date_from_age(since, &time) && !date_from_iso(since, &time)) {
        return cli_fail(cli, EXIT_USAGE,
                        "--since takes an age such as 90m, 36h or 2d, or a time such as "
                        "2026-12-25T08:00Z; not \"%s\"",
                        since);
    }
    if (since) {
        BSON_APPEND_DATE_TIME(opts, "since", time);
    }
    const exit_code_t code = cli_append_count(cli, opts, "rate", OPTION_RATE);
    return code == EXIT_OK && report_has(opts, "rate") && report_count(opts, "rate") == 0
               ? cli_fail(cli, EXIT_USAGE, "--rate must be above 0")
               : code;
}

exit_code_t cli_run_job(cli_t *cli, job_fn job, void (*print)(const bson_t *reply))
{
    bson_t opts = BSON_INITIALIZER;
    exit_code_t code = append_options(cli, &opts);
    if (code == EXIT_OK) {
        interrupt_catch();
        bson_t reply;
        bson_error_t error;
        const bool ok = job(cli->collection, &opts,
                            &(appshard_progress_t){draw_progress, &cli->progress}, &reply, &error);
        const bool faulty = report_has(&reply, "clean") && !report_count(&reply, "clean");
        code = cli_report(cli, ok, &reply, &error, print);
        code = code == EXIT_OK && faulty ? EXIT_FAULTS : code;
    }
    bson_destroy(&opts);
    return code;
}
