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
    const plan_input_t input = {found.layout, layout_table(found.layout, found.table), false, true};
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

static const char *write_plan_text(config_t *config, const bson_t *command,
                                   const write_setting_t *setting, insert_mode_t mode)
{
    arena_t *arena = &config->arena;
    const layout_t *layout =
        config_lookup(config, "d", doc_string(command, doc_first_key(command))).layout;
    parsed_command_t parsed;
    assert_true(command_parse(arena, command, &parsed));
    const operation_t *op = &parsed.ops.items[0];
    bson_t *report = blank();
    if (op->kind == OP_INSERT) {
        const insert_plan_t plan = plan_insert(arena, layout, setting, mode);
        insert_plan_report(arena, &plan, report);
    } else {
        const plan_input_t input = {layout, layout_log(layout), false, false};
        read_plan_t search;
        assert_true(read_plan_make(arena, &input, op, &search, NULL));
        const modification_plan_t plan = plan_modification(arena, layout, setting, op, &search);
        modification_plan_report(arena, &plan, report);
    }
    return write_report_text(part(report, "write"));
}

typedef struct {
    const char *name;
    write_setting_t setting;
    insert_mode_t mode;
} named_setting_t;

typedef VEC(named_setting_t) named_settings_t;

/* Returns every setting that the command can run in. */
static named_settings_t all_settings(arena_t *arena, const bson_t *command)
{
    static const named_setting_t DEPLOYMENTS[] = {
        {"set", .setting = {.has_transactions = true}},
        {"cluster", .setting = {.on_cluster = true, .has_transactions = true}},
        {.name = "standalone"},
        {"arbiter", .setting = {.on_cluster = true}}};
    static const named_setting_t CALLERS[] = {{.name = ""},
                                              {"+txn", .setting = {.in_callers_transaction = true}},
                                              {"+writer", .mode = INSERTS_LOG_FIRST},
                                              {"+atomic", .mode = INSERTS_ATOMIC}};
    const size_t callers = has(command, "insert") ? COUNT_OF(CALLERS) : 2;
    named_settings_t all = {0};
    for (size_t d = 0; d < COUNT_OF(DEPLOYMENTS); d++) {
        for (size_t i = 0; i < callers * 2; i++) {
            const named_setting_t *caller = &CALLERS[i / 2];
            named_setting_t one = DEPLOYMENTS[d];
            one.setting.in_callers_transaction = caller->setting.in_callers_transaction;
            one.mode = caller->mode;
            one.setting.is_resharding = i % 2 == 1;
            one.setting.has_row_constraints =
                strcmp(doc_string(command, doc_first_key(command)), "accounts") == 0;
            one.name = text_of("%s%s%s", one.name, caller->name, i % 2 == 1 ? "+reshard" : "");
            /* A standalone has no transaction that a caller could be in. */
            if (one.setting.on_cluster || one.setting.has_transactions ||
                !one.setting.in_callers_transaction) {
                VEC_PUSH(arena, all, one);
            }
        }
    }
    return all;
}

/* Returns each distinct plan of the command, and under it the settings that give that plan. */
static const char *write_matrix_text(config_t *config, const bson_t *command)
{
    const named_settings_t settings = all_settings(&config->arena, command);
    strings_t plans = {0};
    strings_t distinct = {0};
    VEC_EACH (i, settings) {
        VEC_PUSH(
            &config->arena, plans,
            write_plan_text(config, command, &settings.items[i].setting, settings.items[i].mode));
        strings_add_once(&config->arena, &distinct, plans.items[i]);
    }
    const char *text = "";
    VEC_EACH (d, distinct) {
        text = text_of("%s%s  %s\n   ", text, d > 0 ? "\n" : "", distinct.items[d]);
        VEC_EACH (i, settings) {
            if (strcmp(plans.items[i], distinct.items[d]) == 0) {
                text = text_of("%s %s", text, settings.items[i].name);
            }
        }
    }
    return text;
}

/* Returns the indented lines that come next, and advances `line` past them. */
static const char *take_indented_lines(const char **line, char **position)
{
    const char *text = NULL;
    *line = strtok_r(NULL, "\n", position);
    while (*line && (*line)[0] == ' ') {
        text = text ? text_of("%s\n%s", text, *line) : *line;
        *line = strtok_r(NULL, "\n", position);
    }
    return text ? text : "";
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
    const char *line = strtok_r(read_whole_file(path), "\n", &position);
    while (line) {
        const char *command = line;
        const char *expected = take_indented_lines(&line, &position);
        if (command[0] == '#') {
            continue;
        }
        const char *actual = text_of_plan(&config, json_verbatim(command));
        plans++;
        if (strcmp(expected, actual) != 0) {
            (void)fprintf(stderr, "%s\n--- expected\n%s\n--- got\n%s\n", command, expected, actual);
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
    check_golden_file("tests/data/write-plans.txt", write_matrix_text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_command_has_its_golden_plan),
                                       cmocka_unit_test(each_write_has_its_golden_plan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
