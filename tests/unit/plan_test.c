/* Checks the golden plans of tests/data/plans.txt, where each command is followed by its plan. */
#include "base/doc.h"
#include "config/config.h"
#include "config/load.h"
#include "config/lookup.h"
#include "plan/explain.h"
#include "plan/parse.h"
#include "support/check.h"

static const char *names_text(const bson_t *report)
{
    const uint32_t count = bson_count_keys(part(report, "collections"));
    if (count > 4) {
        return text_of(" %s to %s (%" PRIu32 ")", string_at(report, "collections.0"),
                       string_at(report, text_of("collections.%" PRIu32, count - 1)), count);
    }
    const char *text = "";
    for (uint32_t i = 0; i < count; i++) {
        text = text_of("%s %s", text, string_at(report, text_of("collections.%" PRIu32, i)));
    }
    return text;
}

static const char *plan_text(config_t *config, const bson_t *command)
{
    arena_t *arena = &config->arena;
    const char *name = doc_string(command, doc_first_key(command));
    const lookup_t found = config_lookup(config, "d", name);
    const plan_input_t input = {found.layout, layout_table(found.layout, found.table), false};
    int32_t existing[] = {PERIOD_UNDATED, 0, 1, 2};
    parsed_command_t parsed;
    read_plan_t plan;
    bson_error_t error;
    assert_true(command_parse(arena, command, &parsed));
    if (!read_plan_make(arena, &input, &parsed.ops.items[0], &plan, &error)) {
        return text_of("  %s", error.message);
    }
    bson_t *report = blank();
    read_plan_report(arena, text_of("%.*s", (int)found.logical_length, name), &input,
                     &parsed.ops.items[0], &plan, &(periods_t){existing, COUNT_OF(existing), 0},
                     report);
    return text_of("  %s %s%s", string_at(report, "access"), string_at(report, "routing"),
                   names_text(report));
}

static void each_command_has_its_golden_plan(void **state)
{
    (void)state;
    config_t config = {0};
    bson_error_t error;
    assert_ok(config_load(&config, "tests/data/plans.ini", &error), error);
    size_t plans = 0;
    size_t wrong = 0;
    char *position;
    for (const char *line = strtok_r(read_whole_file("tests/data/plans.txt"), "\n", &position);
         line; line = strtok_r(NULL, "\n", &position)) {
        if (line[0] == '#') {
            continue;
        }
        const char *expected = strtok_r(NULL, "\n", &position);
        const char *actual = plan_text(&config, json_verbatim(line));
        plans++;
        if (strcmp(expected, actual) != 0) {
            print_error("%s\n-%s\n+%s\n", line, expected, actual);
            wrong++;
        }
    }
    config_free(&config);
    json_release();
    assert_true(plans > 0);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_command_has_its_golden_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
