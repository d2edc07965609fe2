/* appshard command: sends one raw command through the library. */
#include "appshard/cli.h"

#include "terminal/json.h"

/* The server answers a write that it has rejected with `ok`, and the error inside the reply. */
static exit_code_t run_and_report(cli_t *cli, const bson_t *command)
{
    bson_t reply;
    bson_error_t error;
    const bool ok =
        appshard_collection_command_simple(cli->collection, command, NULL, &reply, &error);
    const bool has_errors =
        report_has(&reply, "writeErrors") || report_has(&reply, "writeConcernError");
    exit_code_t code = ok ? EXIT_OK : cli_fail_with(cli, &error);
    if (ok && !json_print_relaxed(&reply)) {
        code = cli_fail(cli, EXIT_SERVER, "the reply has text that is not UTF-8");
    }
    bson_destroy(&reply);
    if (code == EXIT_OK && has_errors) {
        return cli_fail(cli, EXIT_SERVER, "the reply has a write error");
    }
    return code;
}

static exit_code_t send_command(cli_t *cli)
{
    bson_t holder = BSON_INITIALIZER;
    exit_code_t code = cli_append_json(cli, &holder, "command", "the command", cli->arguments[1]);
    if (code == EXIT_OK) {
        code = cli_open(cli);
    }
    if (code == EXIT_OK) {
        bson_t command;
        report_child(&holder, "command", &command);
        code = run_and_report(cli, &command);
    }
    bson_destroy(&holder);
    return code;
}

const verb_t VERB_COMMAND = {
    .name = "command",
    .arguments = "COLLECTION JSON",
    .summary = "send a raw command, such as createIndexes, through the library",
    .help = "Sends the command to the collection's database as a program would, and prints the "
            "reply.\n\n"
            "Example:\n  appshard command clicks '{\"listIndexes\": \"clicks\"}'\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .run = send_command,
};
