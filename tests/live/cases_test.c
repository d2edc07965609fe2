/* The cases of tests/data: each step must give the recorded answer, and the live oracle's. */
#include "support/live.h"
#include "support/results.h"

static const char *replace_all(const char *text, const char *old, const char *new)
{
    for (const char *at = strstr(text, old); at; at = strstr(text, old)) {
        text = text_of("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    }
    return text;
}

static const bson_t *case_of(const char *line)
{
    const char *ago = strstr(line, "\"$ago:");
    if (ago) {
        char *end;
        const int64_t seconds = strtoll(ago + strlen("\"$ago:"), &end, 10);
        line = text_of("%.*s%s%s", (int)(ago - line), line,
                       replace_all(hours_ago(seconds / 3600), "'", "\""), end + 1);
    }
    line = replace_all(line, "$coll\"", STEP_COLLECTION "\"");
    return json_verbatim(replace_all(line, "$coll_", STEP_COLLECTION "_"));
}

/* Takes the `ini` of a case or of a step. One that does not list the collection makes it plain. */
static void use_ini(live_t *live, const char *ini)
{
    if (strstr(ini, "{c}")) {
        /* use_layout() writes the first section's heading and namespace itself. */
        const char *keys = strchr(strstr(ini, "namespace"), '\n');
        use_layout(live, replace_all(keys, "{c}", STEP_COLLECTION));
        return;
    }
    appshard_destroy(live->shard);
    live->shard = appshard_new_from_text(replace_all(ini, "{db}", live->database), &live->error);
}

/* A recorded reply leaves out what varies, so it is compared field by field. */
static void expect_recorded(const bson_t *step, const bson_t *result)
{
    const bson_t *expect = part(step, "expect");
    bson_t *recorded = blank();
    bson_t *actual = blank();
    bson_copy_to_excluding_noinit(expect, recorded, "reply", "domain", NULL);
    bson_copy_to_excluding_noinit(result, actual, "reply", "domain", NULL);
    bson_t *reply = blank();
    bson_iter_t field;
    if (has(expect, "reply") && bson_iter_init(&field, part(result, "reply"))) {
        while (bson_iter_next(&field)) {
            if (has(part(expect, "reply"), bson_iter_key(&field))) {
                bson_append_iter(reply, NULL, 0, &field);
            }
        }
        BSON_APPEND_DOCUMENT(actual, "reply", reply);
        BSON_APPEND_DOCUMENT(recorded, "reply", part(expect, "reply"));
    }
    if (strcmp(answer_text(step, actual), answer_text(step, recorded)) != 0) {
        fail_msg("%s gave %s", json_text(step), json_text(result));
    }
}

static void insert_documents(live_t *live, const bson_t *test_case)
{
    if (has(test_case, "documents.0")) {
        expect_done(expect_same(live, keep(BCON_NEW("op", "insert_many", "docs",
                                                    BCON_ARRAY(part(test_case, "documents"))))));
    }
}

static void run_case(live_t *live, const bson_t *test_case, bool can_move)
{
    insert_documents(live, test_case);
    const bson_t *steps = part(test_case, "steps");
    if (!can_move && strstr(string_at(test_case, "name"), "moves the document")) {
        expect_refusal(step_through(live, item(steps, 0)), APPSHARD_ERROR_REFUSED,
                       "needs a transaction");
        steps = blank();
    }
    for (size_t i = 0; item(steps, i); i++) {
        expect_recorded(item(steps, i), expect_same(live, item(steps, i)));
    }
    if (!has(test_case, "any_document")) {
        expect_same(live, json("{'op': 'find'}"));
        for (size_t i = 0; string_at(test_case, text_of("keys.%zu", i)); i++) {
            expect_same(live, json("{'op': 'find', 'filter': {'uid': '%s'}, "
                                   "'opts': {'projection': {'uid': 1, 'v': 1}}}",
                                   string_at(test_case, text_of("keys.%zu", i))));
        }
    }
    expect_same(live, json("{'op': 'drop'}"));
}

/* Returns an array of the file's cases, which must be so many. */
static const bson_t *cases_in(const char *path, size_t count)
{
    bson_t *cases = blank();
    char *position;
    for (const char *line = strtok_r(read_whole_file(path), "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        push(cases, case_of(line));
    }
    assert_int_equal(bson_count_keys(cases), count);
    return cases;
}

static void run_cases(live_t *live, const char *layout, bool can_move)
{
    use_layout(live, layout);
    const bson_t *cases = cases_in("tests/data/same-answer.jsonl", 20);
    for (size_t i = 0; item(cases, i); i++) {
        run_case(live, item(cases, i), can_move);
    }
}

static void the_plain_split(void **state)
{
    live_t *live = *state;
    run_cases(live, "key = uid\n", !is_standalone(live));
}

static void log_and_query_table(void **state)
{
    run_cases(*state, "[query things.by_uid]\nkey = uid\nfields = uid, v\n", true);
}

static void each_case_in_a_layout_of_its_own(void **state)
{
    live_t *live = *state;
    const bson_t *cases = cases_in("tests/data/layouts.jsonl", 9);
    for (size_t i = 0; item(cases, i); i++) {
        const bson_t *test_case = item(cases, i);
        use_ini(live, string_at(test_case, "ini"));
        run_case(live, test_case, true);
        expect_same(live, json("{'op': 'delete_many', 'on': 'things_o'}"));
    }
}

/* The cases for which a refusal with these words is right too. */
static const char *words_of_refusal(const bson_t *test_case)
{
    const char *name = string_at(test_case, "name");
    if (strstr(name, "a program's view")) {
        return "things_v";
    }
    return strstr(name, "two arrays") ? "parallel arrays" : NULL;
}

/* Returns false after a refusal, whose message is then in the test's error. */
static bool run_verb(live_t *live, const bson_t *step)
{
    if (has(step, "ini")) {
        use_ini(live, string_at(step, "ini"));
    }
    for (size_t i = 0; has(step, text_of("plain.%zu", i)); i++) {
        command_around(live, "admin", part(step, text_of("plain.%zu.doc", i)));
    }
    const char *verb = string_at(step, "words.0");
    if (strcmp(verb, "verify") == 0) {
        expect_clean(live);
    }
    const bson_t *opts = json(has(step, "words.2") ? "{'dryRun': true}" : "{}");
    return strcmp(verb, "adopt") != 0 ||
           appshard_admin_adopt(live->things, opts, NULL, NULL, &live->error);
}

static void run_index_case(live_t *live, const bson_t *test_case)
{
    use_ini(live, string_at(test_case, "ini"));
    insert_documents(live, test_case);
    const char *words = words_of_refusal(test_case);
    for (size_t i = 0; item(part(test_case, "steps"), i); i++) {
        const bson_t *step = item(part(test_case, "steps"), i);
        if (has(step, "words") && !run_verb(live, step)) {
            assert_ok(words && strstr(live->error.message, words), live->error);
            return;
        }
        if (has(step, "words")) {
            continue;
        }
        const bson_t *result = step_through(live, step);
        if (words && number_at(result, "domain") == APPSHARD_ERROR_DOMAIN) {
            assert_contains(string_at(result, "message"), words);
            return;
        }
        const char *expected = answer_text(step, step_on_oracle(live, step));
        assert_string_equal(answer_text(step, result), expected);
        assert_int_equal(number_at(result, "ok"), number_at(step, "expect.ok"));
        assert_int_equal(number_at(result, "code"), number_at(step, "expect.code"));
    }
    assert_null(words);
}

static void each_case_of_indexes_and_options(void **state)
{
    live_t *live = *state;
    const bson_t *cases = cases_in("tests/data/indexes.jsonl", 13);
    for (size_t i = 0; item(cases, i); i++) {
        const bson_t *test_case = item(cases, i);
        print_message("%s\n", string_at(test_case, "name"));
        run_index_case(live, test_case);
        command_around(live, live->database, json("{'dropDatabase': 1}"));
        command_around(live, live->oracle_database, json("{'dropDatabase': 1}"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH(the_plain_split), ON_BOTH(log_and_query_table),
                                       ON_REPLICA_SET(each_case_in_a_layout_of_its_own),
                                       ON_REPLICA_SET(each_case_of_indexes_and_options)};
    return RUN_LIVE_TESTS(tests);
}
