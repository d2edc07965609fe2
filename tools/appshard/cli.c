#include "appshard/cli.h"

#include "terminal/connect.h"

#include <unistd.h>

static const char PREFIX[] = "appshard: ";
static const char NO_LAYOUTS[] = "[collection none]\nnamespace = admin.appshard_none";

/* A URI may have been given where something else was due, and be quoted back. */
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

exit_code_t cli_fail(cli_t *cli, exit_code_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    hide_passwords(message);
    progress_clear(&cli->progress);
    fprintf(stderr, "%s%s\n", PREFIX, message);
    bson_free(message);
    return code;
}

const char *error_text(const bson_error_t *error)
{
    return error->message +
           (strncmp(error->message, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0);
}

exit_code_t exit_code_of(const bson_error_t *error)
{
    if (error->domain == MONGOC_ERROR_SERVER_SELECTION || error->domain == MONGOC_ERROR_STREAM) {
        return EXIT_UNREACHABLE;
    }
    if (error->domain != APPSHARD_ERROR_DOMAIN || error->code == APPSHARD_ERROR_BEHIND) {
        return EXIT_SERVER;
    }
    if (error->code == APPSHARD_ERROR_STOPPED) {
        return EXIT_INTERRUPTED;
    }
    if (error->code == APPSHARD_ERROR_KEY) {
        return EXIT_INPUT;
    }
    return error->code == APPSHARD_ERROR_CONFIG ? EXIT_CONFIG : EXIT_REFUSED;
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

exit_code_t cli_load(cli_t *cli)
{
    bson_error_t error;
    if (!cli->shard) {
        cli->shard = appshard_new(cli->options[OPTION_CONFIG], &error);
        if (!cli->shard) {
            return cli_fail_with(cli, &error);
        }
    }
    return EXIT_OK;
}

static void set_namespace(cli_t *cli, const char *database, size_t database_length,
                          const char *name)
{
    appshard_collection_destroy(cli->collection);
    cli->collection = NULL;
    bson_free(cli->database);
    bson_free(cli->name);
    cli->database = bson_strndup(database, database_length);
    cli->name = bson_strdup(name);
}

static exit_code_t resolve_in(cli_t *cli, const bson_t *description, const char *given)
{
    bson_t section;
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        const char *database = report_text(&section, "database");
        const char *name = report_text(&section, "name");
        if (strcmp(report_text(&section, "section"), given) != 0) {
            continue;
        }
        if (strchr(name, '*')) {
            return cli_fail(
                cli, EXIT_USAGE,
                "[collection %s] covers %s.%s; name one of those collections, as DATABASE.NAME",
                given, database, name);
        }
        set_namespace(cli, database, strlen(database), name);
        return EXIT_OK;
    }
    const char *dot = strchr(given, '.');
    if (dot) {
        set_namespace(cli, given, (size_t)(dot - given), dot + 1);
        if (appshard_is_listed(cli->shard, cli->database, cli->name)) {
            return EXIT_OK;
        }
    }
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        const char *database = report_text(&section, "database");
        if (!dot && appshard_is_listed(cli->shard, database, given)) {
            set_namespace(cli, database, strlen(database), given);
            return EXIT_OK;
        }
    }
    return cli_fail(cli, EXIT_USAGE,
                    "\"%s\" is neither a section nor a namespace of the configuration, such as "
                    "\"%s\"; \"appshard check\" lists them",
                    given, report_text(description, "collections.0.section"));
}

exit_code_t cli_resolve(cli_t *cli, const char *collection)
{
    exit_code_t code = cli_load(cli);
    if (code == EXIT_OK) {
        bson_t description;
        appshard_describe(cli->shard, &description);
        code = resolve_in(cli, &description, collection);
        bson_destroy(&description);
    }
    return code;
}

exit_code_t cli_connect(cli_t *cli)
{
    const exit_code_t code = cli_load(cli);
    if (code != EXIT_OK || cli->client) {
        return code;
    }
    bson_error_t error;
    cli->pool = connect_pool(cli->options[OPTION_URI] ? cli->options[OPTION_URI]
                                                      : appshard_get_uri(cli->shard),
                             "appshard", &error);
    if (!cli->pool) {
        return cli_fail_with(cli, &error);
    }
    cli->client = mongoc_client_pool_pop(cli->pool);
    return EXIT_OK;
}

static exit_code_t open_named(cli_t *cli, const char *collection)
{
    exit_code_t code = cli_resolve(cli, collection);
    code = code == EXIT_OK ? cli_connect(cli) : code;
    if (code == EXIT_OK) {
        cli->collection =
            appshard_get_collection(cli->shard, cli->client, cli->database, cli->name);
    }
    return code;
}

exit_code_t cli_open(cli_t *cli)
{
    return open_named(cli, cli->arguments[0]);
}

exit_code_t cli_open_any(cli_t *cli)
{
    const char *given = cli->arguments[0];
    const char *dot = strchr(given, '.');
    const bool has_file =
        cli->options[OPTION_CONFIG] || getenv("APPSHARD_CONFIG") || access("shard.ini", F_OK) == 0;
    if (!dot) {
        return cli_open(cli);
    }
    cli->shard = has_file ? NULL : appshard_new_from_text(NO_LAYOUTS, NULL);
    const exit_code_t code = cli_connect(cli);
    if (code != EXIT_OK) {
        return code;
    }
    set_namespace(cli, given, (size_t)(dot - given), dot + 1);
    cli->collection = appshard_get_collection(cli->shard, cli->client, cli->database, cli->name);
    /* One that is yet to be adopted is read as the plain collection that it is. */
    bson_error_t error;
    if (appshard_collection_estimated_document_count(cli->collection, NULL, NULL, NULL, &error) <
            0 &&
        strstr(error.message, "appshard adopt")) {
        appshard_t *empty = appshard_new_from_text(NO_LAYOUTS, NULL);
        appshard_collection_destroy(cli->collection);
        cli->collection = appshard_get_collection(empty, cli->client, cli->database, cli->name);
        appshard_destroy(empty);
    }
    return EXIT_OK;
}

exit_code_t cli_each_collection(cli_t *cli, exit_code_t (*body)(cli_t *cli))
{
    exit_code_t code = cli->argument_count > 0 ? cli_open(cli) : cli_load(cli);
    if (code != EXIT_OK || cli->argument_count > 0) {
        return code == EXIT_OK ? body(cli) : code;
    }
    bool faulty = false;
    bson_t description;
    bson_t section;
    appshard_describe(cli->shard, &description);
    for (size_t i = 0; code == EXIT_OK && report_item(&description, "collections", i, &section);
         i++) {
        if (strchr(report_text(&section, "name"), '*') &&
            report_has(&description, "collections.1")) {
            cli_fail(cli, EXIT_OK,
                     "[collection %s] is a pattern, so it is left out; name one of its collections",
                     report_text(&section, "section"));
            continue;
        }
        code = open_named(cli, report_text(&section, "section"));
        code = code == EXIT_OK ? body(cli) : code;
        faulty = faulty || code == EXIT_FAULTS;
        code = code == EXIT_FAULTS ? EXIT_OK : code;
    }
    bson_destroy(&description);
    return code == EXIT_OK && faulty ? EXIT_FAULTS : code;
}

void cli_close(cli_t *cli)
{
    appshard_collection_destroy(cli->collection);
    if (cli->pool) {
        mongoc_client_pool_push(cli->pool, cli->client);
        mongoc_client_pool_destroy(cli->pool);
    }
    appshard_destroy(cli->shard);
    bson_free(cli->database);
    bson_free(cli->name);
}

exit_code_t cli_report(cli_t *cli, bool ok, bson_t *reply, const bson_error_t *error,
                       void (*print)(const bson_t *reply))
{
    progress_clear(&cli->progress);
    exit_code_t code = ok ? EXIT_OK : cli_fail_with(cli, error);
    if (ok && !cli->options[OPTION_JSON]) {
        print(reply);
    } else if (ok && !report_print_json(reply)) {
        code = cli_fail(cli, EXIT_SERVER,
                        "the report has text that is not UTF-8; run it without --json");
    }
    bson_destroy(reply);
    return code;
}
