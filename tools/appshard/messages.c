/* Prints the command's notices, errors and reports, and chooses the exit code of an error. */
#include "appshard/cli.h"

#include "terminal/json.h"

static const char PREFIX[] = "appshard: ";

/* A message may quote an argument, and the user may have given a URI in its place. So this removes
 * the credentials of every URI, except the USER:PASSWORD with which a message shows the form. */
static void hide_passwords(char *message)
{
    for (char *uri = strstr(message, "://"); uri; uri = strstr(uri + 1, "://")) {
        char *user = uri + strlen("://");
        const char *host = memrchr(user, '@', strcspn(user, " "));
        if (host && strncmp(user, "USER:", strlen("USER:")) != 0) {
            memmove(user, host, strlen(host) + 1);
        }
    }
}

BSON_GNUC_PRINTF(2, 0) static void print_message(cli_t *cli, const char *format, va_list arguments)
{
    char *message = bson_strdupv_printf(format, arguments);
    hide_passwords(message);
    progress_clear(&cli->progress);
    fprintf(stderr, "%s%s\n", PREFIX, message);
    bson_free(message);
}

void cli_notice(cli_t *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(cli, format, arguments);
    va_end(arguments);
}

exit_code_t cli_fail(cli_t *cli, exit_code_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(cli, format, arguments);
    va_end(arguments);
    return code;
}

const char *error_text(const bson_error_t *error)
{
    const bool has_prefix = strncmp(error->message, PREFIX, strlen(PREFIX)) == 0;
    return has_prefix ? error->message + strlen(PREFIX) : error->message;
}

static exit_code_t exit_code_of(const bson_error_t *error)
{
    if (error->domain == MONGOC_ERROR_SERVER_SELECTION || error->domain == MONGOC_ERROR_STREAM) {
        return EXIT_UNREACHABLE;
    }
    if (error->domain != APPSHARD_ERROR_DOMAIN) {
        return EXIT_SERVER;
    }
    switch (error->code) {
    case APPSHARD_ERROR_BEHIND:
        return EXIT_SERVER;
    case APPSHARD_ERROR_STOPPED:
        return EXIT_INTERRUPTED;
    case APPSHARD_ERROR_KEY:
        return EXIT_INPUT;
    case APPSHARD_ERROR_CONFIG:
        return EXIT_CONFIG;
    default:
        return EXIT_REFUSED;
    }
}

exit_code_t cli_fail_with(cli_t *cli, const bson_error_t *error)
{
    const exit_code_t code = exit_code_of(error);
    if (code == EXIT_UNREACHABLE) {
        return cli_fail(
            cli, code,
            "cannot reach the server; check the URI, or start a local one with \"make server\". %s",
            error->message);
    }
    return cli_fail(cli, code, "%s", error_text(error));
}

static exit_code_t print_reply(cli_t *cli, const bson_t *reply, print_fn print)
{
    if (!cli->options[OPTION_JSON]) {
        print(reply);
        return EXIT_OK;
    }
    if (!json_print_relaxed(reply)) {
        return cli_fail(cli, EXIT_SERVER,
                        "the report has text that is not UTF-8; run it without --json");
    }
    return EXIT_OK;
}

static exit_code_t fail_with_blockers(cli_t *cli, const bson_t *reply, const bson_error_t *error)
{
    cli_notice(cli, "these stand in the way, and nothing was changed:");
    const char *blocker;
    for (size_t i = 0; (blocker = report_text_item(reply, "blockers", i)); i++) {
        cli_notice(cli, "%zu. %s", i + 1, blocker);
    }
    return exit_code_of(error);
}

void print_retired(const bson_t *reply)
{
    if (report_int(reply, "retired_holding") > 0) {
        printf("It would also delete from %s.\n",
               figure_of(report_int(reply, "retired_holding"), "retired collection").text);
    }
    if (report_int(reply, "retired_documents") > 0) {
        printf("It also deleted %s from retired collections.\n",
               figure_of(report_int(reply, "retired_documents"), "document").text);
    }
}

exit_code_t cli_report(cli_t *cli, bool ok, bson_t *reply, const bson_error_t *error,
                       print_fn print)
{
    progress_clear(&cli->progress);
    exit_code_t code;
    if (ok) {
        code = print_reply(cli, reply, print);
    } else if (report_has(reply, "blockers.1")) {
        code = fail_with_blockers(cli, reply, error);
    } else {
        code = cli_fail_with(cli, error);
    }
    bson_destroy(reply);
    return code;
}
