/* Turns the JSON and the numbers of the command line into BSON. */
#include "appshard/cli.h"

#include "input/json_text.h"
#include "terminal/report.h"

#include <ctype.h>
#include <errno.h>

exit_code_t cli_append_json(cli_t *cli, bson_t *doc, const char *key, const char *what,
                            const char *json)
{
    if (!json) {
        return EXIT_OK;
    }
    bson_t value;
    bson_error_t error;
    if (!json_text_parse(json, strlen(json), &value, &error)) {
        return cli_fail(
            cli, EXIT_INPUT,
            "%s: %s; write JSON, with its names in double quotes, such as '{\"uid\": \"abc\"}'",
            what, error.message);
    }
    BSON_APPEND_DOCUMENT(doc, key, &value);
    bson_destroy(&value);
    return EXIT_OK;
}

exit_code_t cli_append_json_array(cli_t *cli, bson_t *doc, const char *key, const char *what,
                                  const char *json)
{
    bson_t array;
    bson_error_t error;
    if (!json_text_parse_array(json, strlen(json), &array, &error)) {
        return cli_fail(cli, EXIT_INPUT, "%s: %s; write JSON such as '[{\"$limit\": 1}]'", what,
                        error.message);
    }
    BSON_APPEND_ARRAY(doc, key, &array);
    bson_destroy(&array);
    return EXIT_OK;
}

exit_code_t cli_append_count(cli_t *cli, bson_t *doc, const char *key, option_t option)
{
    const char *text = cli->options[option];
    if (!text) {
        return EXIT_OK;
    }
    char *end;
    errno = 0;
    const long long count = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0) {
        return cli_fail(cli, EXIT_USAGE, "--%s takes a whole number, not \"%s\"",
                        option_name(option), text);
    }
    BSON_APPEND_INT64(doc, key, count);
    return EXIT_OK;
}

exit_code_t cli_append_find_options(cli_t *cli, bson_t *doc)
{
    exit_code_t code =
        cli_append_json(cli, doc, "projection", "--projection", cli->options[OPTION_PROJECTION]);
    if (code == EXIT_OK) {
        code = cli_append_json(cli, doc, "sort", "--sort", cli->options[OPTION_SORT]);
    }
    if (code == EXIT_OK) {
        code = cli_append_count(cli, doc, "skip", OPTION_SKIP);
    }
    if (code == EXIT_OK) {
        code = cli_append_count(cli, doc, "limit", OPTION_LIMIT);
    }
    return code;
}

exit_code_t cli_open_with_filter(cli_t *cli, bson_t *filter)
{
    bson_init(filter);
    const char *given = cli->arguments[1];
    const bool looks_like_file_name = given && !strchr(given, '{') && strchr(given, '.');
    if (looks_like_file_name) {
        return cli_fail(cli, EXIT_USAGE,
                        "\"%s\" is no filter; to write a file, put > before its name", given);
    }
    bson_t holder = BSON_INITIALIZER;
    const exit_code_t code = cli_append_json(cli, &holder, "filter", "the filter", given);
    bson_t parsed;
    report_child(&holder, "filter", &parsed);
    bson_concat(filter, &parsed);
    bson_destroy(&holder);
    if (code != EXIT_OK) {
        return code;
    }
    return cli_open(cli);
}
