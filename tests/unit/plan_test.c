/* Checks the golden plans of tests/data/plans.txt and write-plans.txt, where each command is
 * followed by its plan. */
#include "base/doc.h"
#include "config/config.h"
#include "config/load.h"
#include "config/lookup.h"
#include "plan/explain.h"
#include "plan/parse.h"
#include "plan/write_plan.h"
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

static const char *write_report_text(const bson_t *write)
{
    const char *text =
        text_of("%s / %s", string_at(write, "strategy"), string_at(write, "atomicity"));
    if (has(write, "upsert")) {
        text = text_of("%s; upsert %s / %s", text, string_at(write, "upsert"),
                       string_at(write, "upsert_atomicity"));
    }
    for (uint32_t i = 0; i < bson_count_keys(part(write, "notes")); i++) {
        text = text_of("%s; %s", text, string_at(write, text_of("notes.%" PRIu32, i)));
    }
    return text;
}

/* The line is {"on": [words], "do": command}, and the words give the setting. */
static const char *write_plan_text(config_t *config, const bson_t *line)
{
    arena_t *arena = &config->arena;
    const char *words = json_text(part(line, "on"));
    write_setting_t setting = {.on_cluster = strstr(words, "cluster") != NULL,
                               .has_transactions =
                                   !strstr(words, "standalone") && !strstr(words, "arbiter"),
                               .in_callers_transaction = strstr(words, "transaction") != NULL,
                               .is_resharding = strstr(words, "reshard") != NULL};
    if (strstr(words, "writer")) {
        setting.insert_mode = strstr(words, "atomic") ? INSERTS_ATOMIC : INSERTS_LOG_FIRST;
    }
    const bson_t *command = part(line, "do");
    const layout_t *layout =
        config_lookup(config, "d", doc_string(command, doc_first_key(command))).layout;
    parsed_command_t parsed;
    assert_true(command_parse(arena, command, &parsed));
    const operation_t *op = &parsed.ops.items[0];
    write_plan_t plan;
    if (op->kind == OP_INSERT) {
        plan = write_plan_for_insert(arena, layout, &setting);
    } else {
        const plan_input_t input = {layout, layout_log(layout), false};
        read_plan_t search;
        assert_true(read_plan_make(arena, &input, op, &search, NULL));
        plan = write_plan_for_modification(arena, layout, &setting, op, &search);
    }
    bson_t *report = blank();
    write_plan_report(arena, &plan, report);
    return text_of("  %s", write_report_text(part(report, "write")));
}

static void check_golden_file(const char *path,
                              const char *(*text_of_plan)(config_t *, const bson_t *))
{
    config_t config = {0};
    bson_error_t error;
    assert_ok(config_load(&config, "tests/data/plans.ini", &error), error);
    size_t plans = 0;
    size_t wrong = 0;
    char *position;
    for (const char *line = strtok_r(read_whole_file(path), "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        if (line[0] == '#') {
            continue;
        }
        const char *expected = strtok_r(NULL, "\n", &position);
        const char *actual = text_of_plan(&config, json_verbatim(line));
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

static void each_command_has_its_golden_plan(void **state)
{
    (void)state;
    check_golden_file("tests/data/plans.txt", plan_text);
}

static void each_write_has_its_golden_plan(void **state)
{
    (void)state;
    check_golden_file("tests/data/write-plans.txt", write_plan_text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_command_has_its_golden_plan),
                                       cmocka_unit_test(each_write_has_its_golden_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
