/* The appshard command: parses the command line, and hands it to a verb. */
#include "appshard/cli.h"
#include "terminal/connect.h"

#include <errno.h>

static const verb_t *const VERBS[] = {
    &VERB_CHECK,     &VERB_INIT,    &VERB_IMPORT, &VERB_EXPORT,  &VERB_FIND,    &VERB_COUNT,
    &VERB_AGGREGATE, &VERB_DELETE,  &VERB_DROP,   &VERB_COMMAND, &VERB_EXPLAIN, &VERB_ANALYZE,
    &VERB_STATUS,    &VERB_PURGE,   &VERB_VERIFY, &VERB_REPAIR,  &VERB_ADOPT,   &VERB_RESHARD,
    &VERB_UNSPLIT,   &VERB_BALANCE, &VERB_RUN,    &VERB_SERVE,   NULL};

static const struct {
    const char *name;
    bool has_value;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_CONFIG] = {"config", true},
    [OPTION_URI] = {"uri", true},
    [OPTION_JSON] = {"json", false},
    [OPTION_HELP] = {"help", false},
    [OPTION_VERSION] = {"version", false},
    [OPTION_PROJECTION] = {"projection", true},
    [OPTION_SORT] = {"sort", true},
    [OPTION_SKIP] = {"skip", true},
    [OPTION_LIMIT] = {"limit", true},
    [OPTION_PIPELINE] = {"pipeline", true},
    [OPTION_UPDATE] = {"update", true},
    [OPTION_DELETE] = {"delete", false},
    [OPTION_RUN] = {"run", false},
    [OPTION_PROMETHEUS] = {"prometheus", false},
    [OPTION_DRY_RUN] = {"dry-run", false},
    [OPTION_RATE] = {"rate", true},
    [OPTION_SINCE] = {"since", true},
    [OPTION_ABANDON] = {"abandon", false},
    [OPTION_CLEAN_UP] = {"clean-up", false},
    [OPTION_MOVE] = {"move", false},
    [OPTION_FILTERS] = {"filters", true},
    [OPTION_HTML] = {"html", true},
    [OPTION_BUCKETS] = {"buckets", true},
    [OPTION_SAMPLE] = {"sample", true},
    [OPTION_FORMAT] = {"format", true},
    [OPTION_REJECTS] = {"rejects", true},
    [OPTION_DATES] = {"dates", true},
    [OPTION_DATE_FORMAT] = {"date-format", true},
    [OPTION_COLUMNS] = {"columns", true},
    [OPTION_QUOTES] = {"quotes", true},
    [OPTION_TEXT] = {"text", true},
    [OPTION_ENCODING] = {"encoding", true},
    [OPTION_SKIP_LINES] = {"skip-lines", true},
    [OPTION_AHEAD] = {"ahead", true},
    [OPTION_RENAME_LOG] = {"rename-log", false},
    [OPTION_WAIT] = {"wait", true},
    [OPTION_TAKE_BACK] = {"take-back", false},
    [OPTION_END_RETENTION] = {"end-retention", false},
    [OPTION_SOCKET] = {"socket", true},
    [OPTION_PORT] = {"port", true},
    [OPTION_YES] = {"yes", false},
    [OPTION_QUERIES] = {"queries", true},
    [OPTION_PROFILE] = {"profile", false},
    [OPTION_RETAIN] = {"retain", true},
    [OPTION_TIME_FIELD] = {"time-field", true},
};

static const uint64_t COMMON_OPTIONS =
    TAKES(OPTION_CONFIG) | TAKES(OPTION_URI) | TAKES(OPTION_JSON) | TAKES(OPTION_HELP);

const char *option_name(option_t option)
{
    return OPTIONS[option].name;
}

static void print_help(FILE *to)
{
    fputs("Usage: appshard [--config FILE] [--uri URI] VERB [COLLECTION] ...\n\n"
          "Looks after the collections that shard.ini splits.\n\n",
          to);
    for (const verb_t *const *verb = VERBS; *verb; verb++) {
        fprintf(to, "  %-9s %s\n", (*verb)->name, (*verb)->summary);
    }
    fputs(
        "\nCOLLECTION is a section's name or a namespace. \"appshard VERB --help\" tells more.\n\n"
        "  --config FILE  in place of $APPSHARD_CONFIG, or ./shard.ini\n"
        "  --uri URI      in place of $APPSHARD_URI, or the uri of [client]\n"
        "  --json         the report as one line of JSON\n"
        "  --version\n\n"
        "Examples:\n"
        "  appshard check\n"
        "  appshard import clicks clicks.jsonl\n"
        "  appshard find clicks '{\"uid\": \"AB4A821C5DB3930C32A34000799F2D710E36\"}'\n"
        "  appshard status clicks\n\n"
        "Exit codes: 0 done, 1 the server or output failed, 2 wrong usage, 3 bad configuration,\n"
        "4 bad input, 5 refused, 6 no server in reach, 7 faults found, 130 interrupted.\n",
        to);
}

/* The option that the first `length` bytes of a word spell, dashes included; or OPTION_COUNT.
 * Abbreviations are not accepted, so that a new option cannot change what a script means. */
static option_t find_option(const char *word, size_t length)
{
    if (strncmp(word, "--", 2) != 0) {
        return OPTION_COUNT;
    }
    for (option_t option = 0; option < OPTION_COUNT; option++) {
        const char *name = OPTIONS[option].name;
        if (strlen(name) == length - 2 && strncmp(name, word + 2, length - 2) == 0) {
            return option;
        }
    }
    return OPTION_COUNT;
}

/* Reads the option at `*cursor`, as --name, --name=value or --name value. In the last case it moves
 * the cursor on to the value. */
static exit_code_t read_option(cli_t *cli, char ***cursor)
{
    const char *word = strcmp(**cursor, "-h") == 0 ? "--help" : **cursor;
    const size_t length = strcspn(word, "=");
    const option_t option = find_option(word, length);
    if (option == OPTION_COUNT) {
        return cli_fail(cli, EXIT_USAGE, "unknown option %.*s; see \"appshard --help\"",
                        (int)length, word);
    }
    const char *value = word[length] ? word + length + 1 : NULL;
    if (!value && OPTIONS[option].has_value && (*cursor)[1]) {
        (*cursor)++;
        value = **cursor;
    }
    if ((value != NULL) != OPTIONS[option].has_value) {
        return cli_fail(cli, EXIT_USAGE, "--%s takes %s value", OPTIONS[option].name,
                        value ? "no" : "a");
    }
    if (value && cli->options[option]) {
        return cli_fail(cli, EXIT_USAGE,
                        "--%s is given twice; give it once, with commas in a list of fields",
                        OPTIONS[option].name);
    }
    cli->options[option] = value ? value : "";
    return EXIT_OK;
}

/* Options may stand anywhere before "--". The other words are moved to the start of `argv`, and
 * become the arguments. */
static exit_code_t parse_command_line(cli_t *cli, char **argv)
{
    bool options_ended = false;
    cli->arguments = argv;
    for (char **cursor = argv + 1; *cursor; cursor++) {
        if (options_ended || (*cursor)[0] != '-' || (*cursor)[1] == '\0') {
            cli->arguments[cli->argument_count++] = *cursor;
        } else if (strcmp(*cursor, "--") == 0) {
            options_ended = true;
        } else if (read_option(cli, &cursor) != EXIT_OK) {
            return EXIT_USAGE;
        }
    }
    cli->arguments[cli->argument_count] = NULL;
    return EXIT_OK;
}

static exit_code_t run_verb(cli_t *cli, const verb_t *verb)
{
    if (cli->options[OPTION_HELP]) {
        printf("Usage: appshard %s %s\n\n%s", verb->name, verb->arguments, verb->help);
        return EXIT_OK;
    }
    for (option_t option = 0; option < OPTION_COUNT; option++) {
        if (cli->options[option] && ((verb->options | COMMON_OPTIONS) & TAKES(option)) == 0) {
            return cli_fail(cli, EXIT_USAGE, "%s takes no --%s; see \"appshard %s --help\"",
                            verb->name, OPTIONS[option].name, verb->name);
        }
    }
    if (cli->argument_count < verb->min_arguments || cli->argument_count > verb->max_arguments) {
        return cli_fail(cli, EXIT_USAGE, "usage: appshard %s %s", verb->name, verb->arguments);
    }
    return verb->run(cli);
}

static exit_code_t run_command_line(cli_t *cli, char **argv)
{
    if (parse_command_line(cli, argv) != EXIT_OK) {
        return EXIT_USAGE;
    }
    if (cli->options[OPTION_VERSION]) {
        printf("appshard %s (libmongoc %s)\n", appshard_version(), mongoc_get_version());
        return EXIT_OK;
    }
    if (cli->argument_count == 0 && cli->options[OPTION_HELP]) {
        print_help(stdout);
        return EXIT_OK;
    }
    if (cli->argument_count == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = cli->arguments[0];
    cli->arguments++;
    cli->argument_count--;
    for (const verb_t *const *verb = VERBS; *verb; verb++) {
        if (strcmp((*verb)->name, name) == 0) {
            return run_verb(cli, *verb);
        }
    }
    return cli_fail(cli, EXIT_USAGE, "unknown verb \"%s\"; see \"appshard --help\"",
                    strstr(name, "://") ? "(a URI, which needs --uri)" : name);
}

int main(int argc, char **argv)
{
    (void)argc;
    mongoc_init();
    log_to_standard_error();
    cli_t cli = {0};
    exit_code_t code = run_command_line(&cli, argv);
    const bool flushed = fflush(stdout) == 0;
    if (code == EXIT_OK && (!flushed || ferror(stdout))) {
        code = cli_fail(&cli, EXIT_SERVER, "cannot write the output: %s", strerror(errno));
    }
    cli_close(&cli);
    exit_beside_driver((int)code);
}
