/* What the verbs of the appshard command share: the parsed command line, the connection, and the
 * ways to report.
 *
 * A function that returns an exit_code_t other than EXIT_OK has already printed the reason, so its
 * caller only passes the code on. */
#ifndef APPSHARD_TOOLS_CLI_H
#define APPSHARD_TOOLS_CLI_H

#include "terminal/report.h"
#include "terminal/terminal.h"

#include <appshard.h>

typedef enum {
    EXIT_OK = 0,
    EXIT_SERVER = 1, /* the server failed, or the output could not be written */
    EXIT_USAGE = 2,
    EXIT_CONFIG = 3,
    EXIT_INPUT = 4,
    EXIT_REFUSED = 5,
    EXIT_UNREACHABLE = 6,
    EXIT_FAULTS = 7, /* verify found faults, or repair had to leave some */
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
    OPTION_AHEAD,
    OPTION_ABANDON,
    OPTION_CLEAN_UP,
    OPTION_MOVE,
    OPTION_RENAME_LOG,
    OPTION_WAIT,
    OPTION_TAKE_BACK,
    OPTION_END_RETENTION,
    OPTION_SOCKET,
    OPTION_PORT,
    OPTION_YES,
    OPTION_QUERIES,
    OPTION_PROFILE,
    OPTION_RETAIN,
    OPTION_TIME_FIELD,
    OPTION_FILTERS,
    OPTION_HTML,
    OPTION_BUCKETS,
    OPTION_SAMPLE,
    OPTION_FORMAT,
    OPTION_REJECTS,
    OPTION_DATES,
    OPTION_DATE_FORMAT,
    OPTION_COLUMNS,
    OPTION_QUOTES,
    OPTION_TEXT,
    OPTION_ENCODING,
    OPTION_SKIP_LINES,
    OPTION_COUNT,
} option_t;

/* An option's bit in verb_t.options. */
#define TAKES(option) (UINT64_C(1) << (unsigned)(option))

#define FIND_OPTIONS                                                                               \
    (TAKES(OPTION_PROJECTION) | TAKES(OPTION_SORT) | TAKES(OPTION_SKIP) | TAKES(OPTION_LIMIT))

/* One run of the command. It starts zeroed, and cli_close() frees what it has opened. */
typedef struct {
    const char *options[OPTION_COUNT]; /* NULL where not given; "" for a flag */
    char **arguments;                  /* the words after the verb, and then NULL */
    int argument_count;
    bool is_service; /* It runs for long, and for many clients; see connect_service_pool(). */

    appshard_t *router;                /* set by cli_load() */
    char *database;                    /* set by cli_resolve() */
    char *name;                        /* the collection's name, set by cli_resolve() */
    char *namespace;                   /* DATABASE.NAME, set by cli_resolve() */
    mongoc_client_pool_t *pool;        /* set by cli_connect() */
    mongoc_client_t *client;           /* set by cli_connect() */
    appshard_collection_t *collection; /* set by cli_open() */
    progress_t progress;
} cli_t;

typedef struct {
    const char *name;
    const char *arguments; /* as the usage line shows them */
    const char *summary;   /* its line in "appshard --help" */
    const char *help;      /* the text of "appshard VERB --help" */
    uint64_t options;      /* TAKES() of each option beside those that every verb takes */
    int min_arguments;
    int max_arguments;
    exit_code_t (*run)(cli_t *cli);
} verb_t;

extern const verb_t VERB_CHECK, VERB_INIT, VERB_EXPLAIN, VERB_IMPORT, VERB_FIND, VERB_STATUS,
    VERB_RUN, VERB_PURGE, VERB_VERIFY, VERB_REPAIR, VERB_ADOPT, VERB_RESHARD, VERB_BALANCE,
    VERB_ANALYZE, VERB_EXPORT, VERB_UNSPLIT, VERB_COUNT, VERB_AGGREGATE, VERB_DELETE, VERB_DROP,
    VERB_COMMAND, VERB_SERVE;

/* The option's name, without its dashes. */
const char *option_name(option_t option);

/* ---- Messages and reports (messages.c) ---- */

/* Prints one line to standard error, with the password of any URI in it removed. */
void cli_notice(cli_t *cli, const char *format, ...) BSON_GNUC_PRINTF(2, 3);
/* Prints in the same way, and returns `code`. */
exit_code_t cli_fail(cli_t *cli, exit_code_t code, const char *format, ...) BSON_GNUC_PRINTF(3, 4);
/* Prints an error of the library, the driver or the server, and returns its exit code. */
exit_code_t cli_fail_with(cli_t *cli, const bson_error_t *error);
/* The message without the library's prefix. It points into `error`. */
const char *error_text(const bson_error_t *error);

/* Prints a reply of the library for people. */
typedef void (*print_fn)(const bson_t *reply);

/* Prints the reply, as JSON under --json and otherwise through `print`. If `ok` is false it prints
 * the error instead. It destroys the reply in either case. */
exit_code_t cli_report(cli_t *cli, bool ok, bson_t *reply, const bson_error_t *error,
                       print_fn print);
/* Prints what the reply of a delete or a purge says of retired collections. */
void print_retired(const bson_t *reply);

/* ---- The configuration, the server and the collection (cli.c) ----
 *
 * Each function first does whichever earlier steps it needs. What it has opened stays in `cli`,
 * also after a failure. */

/* Reads shard.ini, unless it has been read. */
exit_code_t cli_load(cli_t *cli);
/* Finds the listed collection that a section's name, a namespace or a collection's name stands for.
 * It needs no server. */
exit_code_t cli_resolve(cli_t *cli, const char *collection);
/* Makes the pool and the client, unless they exist. The first call on them reaches the server. */
exit_code_t cli_connect(cli_t *cli);
/* Opens the listed collection that the first argument names. */
exit_code_t cli_open(cli_t *cli);
/* Like cli_open(), but a namespace need not be listed, and then needs no shard.ini. */
exit_code_t cli_open_any(cli_t *cli);
/* Opens the collection that the first argument names, or without one each section's in turn, and
 * runs `body` on it. It goes on past EXIT_FAULTS, and stops at any other failure. */
exit_code_t cli_each_collection(cli_t *cli, exit_code_t (*body)(cli_t *cli));
void cli_close(cli_t *cli);

/* ---- Arguments as BSON (arguments.c) ----
 *
 * Each cli_append_ function appends to `doc` under `key`. `what` names the argument in an error. */

/* Appends a JSON object, or nothing if `json` is NULL. */
exit_code_t cli_append_json(cli_t *cli, bson_t *doc, const char *key, const char *what,
                            const char *json);
/* Appends a JSON array. `json` must not be NULL. */
exit_code_t cli_append_json_array(cli_t *cli, bson_t *doc, const char *key, const char *what,
                                  const char *json);
/* Appends an option's whole number, or nothing if the option was not given. */
exit_code_t cli_append_count(cli_t *cli, bson_t *doc, const char *key, option_t option);
/* Appends those of --projection, --sort, --skip and --limit that were given, under those names. */
exit_code_t cli_append_find_options(cli_t *cli, bson_t *doc);

/* Parses the filter in the second argument, and then calls cli_open(). Without that argument the
 * filter is empty. The caller destroys `filter`, after a failure too. */
exit_code_t cli_open_with_filter(cli_t *cli, bson_t *filter);

/* ---- Jobs (job.c) ---- */

/* One of the appshard_admin_ functions. */
typedef bool (*job_fn)(appshard_collection_t *collection, const bson_t *opts,
                       const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Runs a job on the open collection, with the options that were given, and prints its report. The
 * first Ctrl-C ends the job at a point from which it can be run again. Returns EXIT_FAULTS if the
 * report says that the collection is not clean. */
exit_code_t cli_run_job(cli_t *cli, job_fn job, print_fn print);

#endif
