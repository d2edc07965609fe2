/* The JSON and the numbers of the command line, as BSON. */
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
        return cli_fail(cli, EXIT_INPUT, "%s: %s; write JSON such as '{\"uid\": \"abc\"}'", what,
                        error.message);
    }
    BSON_APPEND_DOCUMENT(doc, key, &value);
    bson_destroy(&value);
    return EXIT_OK;
}

exit_code_t cli_append_json_array(cli_t *cli, bson_t *doc, const char *key, const char *what,
                                  const char *json)
{
    char *wrapped = bson_strdup_printf("{\"array\": %s}", json);
    bson_t holder;
    bson_t array;
    bson_error_t error;
    const bool parsed = json_text_parse(wrapped, strlen(wrapped), &holder, &error);
    const bool ok = parsed && json[strspn(json, " \t\r\n")] == '[' &&
                    bson_count_keys(&holder) == 1 && report_part(&holder, "array", &array) &&
                    BSON_APPEND_ARRAY(doc, key, &array);
    if (parsed) {
        bson_destroy(&holder);
    }
    bson_free(wrapped);
    return ok ? EXIT_OK
              : cli_fail(cli, EXIT_INPUT, "%s: %s; write JSON such as '[{\"$limit\": 1}]'", what,
                         parsed ? "not one JSON array" : error.message);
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
    code = code == EXIT_OK ? cli_append_json(cli, doc, "sort", "--sort", cli->options[OPTION_SORT])
                           : code;
    code = code == EXIT_OK ? cli_append_count(cli, doc, "skip", OPTION_SKIP) : code;
    return code == EXIT_OK ? cli_append_count(cli, doc, "limit", OPTION_LIMIT) : code;
}
