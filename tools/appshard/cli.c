/* Loads the configuration, connects, and opens the collection that the command line names. */
#include "appshard/cli.h"

#include "api/preload_support.h"
#include "terminal/connect.h"

#include <unistd.h>

/* A configuration must have a section. This one lists nothing that a user would name, so under it
 * every call goes straight to the driver. */
static const char PASS_THROUGH_CONFIG[] = "[collection none]\nnamespace = admin.appshard_none";

exit_code_t cli_load(cli_t *cli)
{
    if (cli->router) {
        return EXIT_OK;
    }
    bson_error_t error;
    cli->router = appshard_new(cli->options[OPTION_CONFIG], &error);
    if (!cli->router) {
        return cli_fail_with(cli, &error);
    }
    return EXIT_OK;
}

/* Also closes the collection that was open under the previous namespace. */
static void set_namespace(cli_t *cli, const char *database, size_t database_length,
                          const char *name)
{
    appshard_collection_destroy(cli->collection);
    cli->collection = NULL;
    bson_free(cli->database);
    bson_free(cli->name);
    bson_free(cli->namespace);
    cli->database = bson_strndup(database, database_length);
    cli->name = bson_strdup(name);
    cli->namespace = bson_strdup_printf("%s.%s", cli->database, cli->name);
}

static exit_code_t resolve_section(cli_t *cli, const bson_t *section)
{
    const char *database = report_text(section, "database");
    const char *name = report_text(section, "name");
    if (strchr(name, '*')) {
        return cli_fail(
            cli, EXIT_USAGE,
            "[collection %s] covers %s.%s; name one of those collections, as DATABASE.NAME",
            report_text(section, "section"), database, name);
    }
    set_namespace(cli, database, strlen(database), name);
    return EXIT_OK;
}

/* Takes `given` as DATABASE.NAME, or without a dot as a name in the first database that lists it.
 * Returns whether that collection is listed. */
static bool resolve_name(cli_t *cli, const bson_t *description, const char *given)
{
    const char *dot = strchr(given, '.');
    if (dot) {
        set_namespace(cli, given, (size_t)(dot - given), dot + 1);
        return appshard_is_listed(cli->router, cli->database, cli->name);
    }
    bson_t section;
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        const char *database = report_text(&section, "database");
        if (appshard_is_listed(cli->router, database, given)) {
            set_namespace(cli, database, strlen(database), given);
            return true;
        }
    }
    return false;
}

static exit_code_t resolve_in(cli_t *cli, const bson_t *description, const char *given)
{
    bson_t section;
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        if (strcmp(report_text(&section, "section"), given) == 0) {
            return resolve_section(cli, &section);
        }
    }
    if (resolve_name(cli, description, given)) {
        return EXIT_OK;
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
        appshard_describe(cli->router, &description);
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
    const char *uri =
        cli->options[OPTION_URI] ? cli->options[OPTION_URI] : appshard_get_uri(cli->router);
    cli->pool = (cli->is_service ? connect_service_pool : connect_pool)(uri, "appshard", &error);
    if (!cli->pool) {
        return cli_fail_with(cli, &error);
    }
    cli->client = mongoc_client_pool_pop(cli->pool);
    appshard_preload_use_pool(cli->router, cli->pool);
    return EXIT_OK;
}

static exit_code_t open_named(cli_t *cli, const char *collection)
{
    exit_code_t code = cli_resolve(cli, collection);
    if (code == EXIT_OK) {
        code = cli_connect(cli);
    }
    if (code == EXIT_OK) {
        cli->collection =
            appshard_get_collection(cli->router, cli->client, cli->database, cli->name);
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
    if (!dot) {
        return cli_open(cli);
    }
    const bool has_config =
        cli->options[OPTION_CONFIG] || getenv("APPSHARD_CONFIG") || access("shard.ini", F_OK) == 0;
    if (!has_config && !cli->router) {
        cli->router = appshard_new_from_text(PASS_THROUGH_CONFIG, NULL);
    }
    const exit_code_t code = cli_connect(cli);
    if (code != EXIT_OK) {
        return code;
    }
    set_namespace(cli, given, (size_t)(dot - given), dot + 1);
    cli->collection = appshard_get_collection(cli->router, cli->client, cli->database, cli->name);
    return EXIT_OK;
}

static exit_code_t open_and_run(cli_t *cli, const char *collection, exit_code_t (*body)(cli_t *cli))
{
    const exit_code_t code = open_named(cli, collection);
    if (code != EXIT_OK) {
        return code;
    }
    return body(cli);
}

/* A section with a pattern names no single collection, so it is skipped. If it is the only section,
 * nothing would be done at all, so it is left to fail as a usage error. */
static exit_code_t run_on_sections(cli_t *cli, const bson_t *description,
                                   exit_code_t (*body)(cli_t *cli))
{
    const bool has_several = report_has(description, "collections.1");
    exit_code_t outcome = EXIT_OK;
    bson_t section;
    for (size_t i = 0; report_item(description, "collections", i, &section); i++) {
        const char *section_name = report_text(&section, "section");
        if (has_several && strchr(report_text(&section, "name"), '*')) {
            cli_notice(
                cli, "[collection %s] is a pattern, so it is left out; name one of its collections",
                section_name);
            continue;
        }
        const exit_code_t code = open_and_run(cli, section_name, body);
        if (code == EXIT_FAULTS) {
            outcome = EXIT_FAULTS;
        } else if (code != EXIT_OK) {
            return code;
        }
    }
    return outcome;
}

exit_code_t cli_each_collection(cli_t *cli, exit_code_t (*body)(cli_t *cli))
{
    if (cli->argument_count > 0) {
        return open_and_run(cli, cli->arguments[0], body);
    }
    exit_code_t code = cli_load(cli);
    if (code != EXIT_OK) {
        return code;
    }
    bson_t description;
    appshard_describe(cli->router, &description);
    code = run_on_sections(cli, &description, body);
    bson_destroy(&description);
    return code;
}

void cli_close(cli_t *cli)
{
    appshard_collection_destroy(cli->collection);
    /* Destroying a pool takes far longer than most verbs do; see exit_beside_driver(). Only
     * a service has sessions to end, whose cursors and transactions the server would otherwise
     * keep. */
    if (cli->pool && cli->is_service) {
        mongoc_client_pool_push(cli->pool, cli->client);
        mongoc_client_pool_destroy(cli->pool);
    }
    appshard_destroy(cli->router);
    bson_free(cli->database);
    bson_free(cli->name);
    bson_free(cli->namespace);
}
