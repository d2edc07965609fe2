/* What the verbs of the appshard command share. */
#ifndef APPSHARD_TOOLS_CLI_H
#define APPSHARD_TOOLS_CLI_H

#include "terminal/report.h"
#include "terminal/terminal.h"

#include <appshard.h>

typedef enum {
    EXIT_OK = 0,
    EXIT_SERVER = 1,
    EXIT_USAGE = 2,
    EXIT_CONFIG = 3,
    EXIT_INPUT = 4,
    EXIT_REFUSED = 5,
    EXIT_UNREACHABLE = 6,
    EXIT_FAULTS = 7,
    EXIT_INTERRUPTED = 130,
} exit_code_t;

typedef enum {
    OPTION_CONFIG,
    OPTION_URI,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_PROJECTION,
    OPTION_SORT,
    OPTION_SKIP,
    OPTION_LIMIT,
    OPTION_PIPELINE,
    OPTION_UPDATE,
    OPTION_DELETE,
    OPTION_RUN,
    OPTION_PROMETHEUS,
    OPTION_DRY_RUN,
    OPTION_RATE,
    OPTION_SINCE,
    OPTION_ABANDON,
    OPTION_CLEAN_UP,
    OPTION_MOVE,

    OPTION_FILTERS,
    OPTION_HTML,
    OPTION_BUCKETS,
    OPTION_SAMPLE,
    OPTION_FORMAT,
    OPTION_REJECTS,
    OPTION_DATES,
    OPTION_TEXT,
    OPTION_ENCODING,
    OPTION_SKIP_LINES,
    OPTION_COUNT,
} option_t;

#define TAKES(option) (UINT64_C(1) << (unsigned)(option))

#define FIND_OPTIONS                                                                               \
    (TAKES(OPTION_PROJECTION) | TAKES(OPTION_SORT) | TAKES(OPTION_SKIP) | TAKES(OPTION_LIMIT))

typedef struct {
    const char *options[OPTION_COUNT]; /* NULL where not given; "" for a flag */
    char **arguments;                  /* after the verb */
    int argument_count;

    appshard_t *shard;
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    char *database;
    char *name;
    appshard_collection_t *collection;
    progress_t progress;
} cli_t;

typedef struct {
    const char *name;
    const char *arguments;
    const char *summary;
    const char *help;
    uint64_t options;
    int least_arguments;
    int most_arguments;
    exit_code_t (*run)(cli_t *cli);
} verb_t;

extern const verb_t VERB_CHECK, VERB_INIT, VERB_EXPLAIN, VERB_IMPORT, VERB_FIND, VERB_STATUS,
    VERB_RUN, VERB_PURGE, VERB_VERIFY, VERB_REPAIR, VERB_ADOPT, VERB_RESHARD, VERB_BALANCE,
    VERB_ANALYZE, VERB_EXPORT;

const char *option_name(option_t option);

/* These print to standard error, and give the exit code. */
exit_code_t cli_fail(cli_t *cli, exit_code_t code, const char *format, ...) BSON_GNUC_PRINTF(3, 4);
exit_code_t cli_fail_with(cli_t *cli, const bson_error_t *error);
exit_code_t exit_code_of(const bson_error_t *error);
/* The message without the library's prefix. */
const char *error_text(const bson_error_t *error);

/* Each of these does the steps before it too. The first argument names the collection. */
exit_code_t cli_load(cli_t *cli);
exit_code_t cli_resolve(cli_t *cli, const char *collection);
exit_code_t cli_connect(cli_t *cli);
exit_code_t cli_open(cli_t *cli);
/* The same for any namespace, also one that is not listed, or without any shard.ini. */
exit_code_t cli_open_any(cli_t *cli);
/* Runs the body on the named collection, or on each that has a name of its own. */
exit_code_t cli_each_collection(cli_t *cli, exit_code_t (*body)(cli_t *cli));
void cli_close(cli_t *cli);

/* Appends the JSON object of an argument, if that is not NULL. `what` names it in an error. */
exit_code_t cli_append_json(cli_t *cli, bson_t *doc, const char *key, const char *what,
                            const char *json);
exit_code_t cli_append_json_array(cli_t *cli, bson_t *doc, const char *key, const char *what,
                                  const char *json);
/* Appends a whole number of an option, if that was given. */
exit_code_t cli_append_count(cli_t *cli, bson_t *doc, const char *key, option_t option);
/* The projection, sort, skip and limit options. */
exit_code_t cli_append_find_options(cli_t *cli, bson_t *doc);

typedef bool (*job_fn)(appshard_collection_t *collection, const bson_t *opts,
                       const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Runs a job on the open collection, with the options that were given, and prints its report. The
 * first Ctrl-C ends it at a good point. */
exit_code_t cli_run_job(cli_t *cli, job_fn job, void (*print)(const bson_t *reply));

/* Prints the reply as JSON or through `print`, or else the error; and destroys the reply. */
exit_code_t cli_report(cli_t *cli, bool ok, bson_t *reply, const bson_error_t *error,
                       void (*print)(const bson_t *reply));

#endif
