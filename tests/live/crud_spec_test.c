/* MongoDB's own CRUD tests, on a collection split on `_id`, on one split on `x`, and on a log with
 * a query table. They are read from the folder of outside data. */
#include "support/live.h"
#include "support/results.h"

#include <glob.h>

static const char *const OPERATIONS[][2] = {
    {"find", "find"},
    {"aggregate", "aggregate"},
    {"count", "count_documents"},
    {"countDocuments", "count_documents"},
    {"estimatedDocumentCount", "estimated_count"},
    {"distinct", "command"},
    {"insertOne", "insert_one"},
    {"insertMany", "insert_many"},
    {"updateOne", "update_one"},
    {"updateMany", "update_many"},
    {"replaceOne", "replace_one"},
    {"deleteOne", "delete_one"},
    {"deleteMany", "delete_many"},
    {"bulkWrite", "bulk"},
    {"findOneAndDelete", "find_and_modify"},
    {"findOneAndReplace", "find_and_modify"},
    {"findOneAndUpdate", "find_and_modify"},
};

static const char *op_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++) {
        if (strcmp(OPERATIONS[i][0], name) == 0) {
            return OPERATIONS[i][1];
        }
    }
    fail_msg("unknown operation %s", name);
    return "";
}

static bool is_one_of(const char *word, const char *words)
{
    return strstr(words, text_of(" %s ", word)) != NULL;
}

static const bson_t *step_of(const bson_t *operation)
{
    const char *op = op_of(string_at(operation, "name"));
    const bson_t *arguments = has(operation, "arguments") ? part(operation, "arguments") : blank();
    bson_t *step = keep(BCON_NEW("op", BCON_UTF8(op)));
    bson_t *opts =
        has(arguments, "options") ? keep(bson_copy(part(arguments, "options"))) : blank();
    bson_iter_t argument;
    for (bson_iter_init(&argument, arguments); bson_iter_next(&argument);) {
        const char *name = bson_iter_key(&argument);
        if (is_one_of(name, " filter pipeline ")) {
            bson_append_iter(step, NULL, 0, &argument);
        } else if (is_one_of(name, " document update replacement documents ")) {
            bson_append_iter(step, strcmp(name, "documents") == 0 ? "docs" : "doc", -1, &argument);
        } else if (strcmp(name, "returnDocument") == 0) {
            BSON_APPEND_BOOL(opts, "new", strcmp(bson_iter_utf8(&argument, NULL), "After") == 0);
        } else if (!is_one_of(name, " options requests fieldName ")) {
            bson_append_iter(opts, strcmp(name, "projection") == 0 ? "fields" : name, -1,
                             &argument);
        }
    }
    bson_t *steps = blank();
    for (size_t i = 0; item(part(arguments, "requests"), i); i++) {
        push(steps, step_of(item(part(arguments, "requests"), i)));
    }
    if (has(arguments, "fieldName")) {
        BCON_APPEND(step, "doc", "{", "distinct", STEP_COLLECTION, "key",
                    BCON_UTF8(string_at(arguments, "fieldName")), "query",
                    BCON_DOCUMENT(has(arguments, "filter") ? part(arguments, "filter") : blank()),
                    "}");
    }
    BCON_APPEND(step, "opts", BCON_DOCUMENT(opts), "steps", BCON_ARRAY(steps));
    return step;
}

static bool same_value(const bson_t *left, const char *left_path, const bson_t *right,
                       const char *right_path, unsigned leniency)
{
    if (part(left, left_path)) {
        return strcmp(comparable(part(left, left_path), leniency),
                      comparable(part(right, right_path), leniency)) == 0;
    }
    return !part(right, right_path) && number_at(left, left_path) == number_at(right, right_path);
}

static bool counts_fit(const bson_t *expected, const bson_t *result)
{
    static const char *const COUNTS[][2] = {
        {"insertedCount", "nInserted"}, {"matchedCount", "nMatched"},
        {"modifiedCount", "nModified"}, {"deletedCount", "nRemoved"},
        {"upsertedCount", "nUpserted"}, {"upsertedId", "upserted.0._id"}};
    const bson_t *reply = part(result, "reply");
    for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
        if (has(expected, COUNTS[i][0]) &&
            number_at(expected, COUNTS[i][0]) !=
                number_at(reply, COUNTS[i][has(reply, COUNTS[i][0]) ? 0 : 1])) {
            return false;
        }
    }
    return true;
}

static bool result_fits(const bson_t *step, const bson_t *outcome, const bson_t *result)
{
    const char *op = string_at(step, "op");
    const bool sorted = has(step, "opts.sort") || strstr(json_text(step), "$sort");
    if (number_at(result, "ok") == number_at(outcome, "error")) {
        return false;
    }
    if (!has(outcome, "result") || strstr(json_text(step), "$out")) {
        return true;
    }
    if (is_one_of(op, " find aggregate ")) {
        return same_value(outcome, "result", result, "docs", sorted ? IN_ORDER : ANY_ORDER);
    }
    if (strcmp(op, "command") == 0) {
        return same_value(outcome, "result", result, "reply.values", ANY_ORDER);
    }
    if (strcmp(op, "find_and_modify") == 0) {
        return same_value(outcome, "result", result, "reply.value", ANY_ORDER);
    }
    return has(result, "count") ? same_value(outcome, "result", result, "count", IN_ORDER)
                                : counts_fit(part(outcome, "result"), result);
}

static bool passes(live_t *live, const bson_t *data, const bson_t *test, const bson_t **result)
{
    step_through(live, json("{'op': 'delete_many'}"));
    if (!bson_empty(data)) {
        expect_done(
            step_through(live, keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(data)))));
    }
    const bson_t *outcome = part(test, "outcome");
    const bson_t *step = step_of(part(test, "operation"));
    *result = step_through(live, step);
    if (!result_fits(step, outcome, *result)) {
        return false;
    }
    const char *name =
        has(outcome, "collection.name") ? string_at(outcome, "collection.name") : STEP_COLLECTION;
    const bson_t *contents = step_through(live, json("{'op': 'find', 'on': '%s'}", name));
    /* A test may leave out an id that the server makes up. */
    const bson_t *without_ids = step_through(
        live, json("{'op': 'find', 'on': '%s', 'opts': {'projection': {'_id': 0}}}", name));
    return !has(outcome, "collection.data") ||
           same_value(outcome, "collection.data",
                      has(outcome, "collection.data.0._id") ? contents : without_ids, "docs",
                      ANY_ORDER | ANY_FIELD_ORDER);
}

/* Where the log is split, a standalone server cannot move a document. No other test may fail. */
static void run_all(live_t *live, const char *layout, bool cannot_move)
{
    glob_t files;
    assert_int_equal(glob(text_of("%s/*/*.json", shared_file("crud-spec")), 0, NULL, &files), 0);
    use_layout(live, layout);
    size_t passed = 0;
    size_t refused = 0;
    size_t wrong = 0;
    for (size_t f = 0; f < files.gl_pathc; f++) {
        const bson_t *file = json_verbatim(read_whole_file(files.gl_pathv[f]));
        for (size_t t = 0; item(part(file, "tests"), t); t++) {
            const bson_t *test = item(part(file, "tests"), t);
            const bson_t *result;
            if (passes(live, part(file, "data"), test, &result)) {
                passed++;
            } else if (cannot_move && strstr(json_text(result), "needs a transaction")) {
                refused++;
            } else {
                print_error("%s: %s\n", string_at(test, "description"), json_text(result));
                wrong++;
            }
        }
    }
    globfree(&files);
    print_message("  %zu pass, and %zu are refused since they would move a document\n", passed,
                  refused);
    assert_int_equal(wrong, 0);
    assert_true(passed > 0);
}

static void split_on_id(void **state)
{
    run_all(*state, "key = _id\nbuckets = 16\n", false);
}

static void split_on_x(void **state)
{
    const live_t *live = *state;
    run_all(*state, "key = x\nbuckets = 16\n", is_standalone(live));
}

static void log_with_query_table_on_x(void **state)
{
    run_all(*state, "[query things.by_x]\nkey = x\nbuckets = 16\nfields = x\n", false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ON_BOTH(split_on_id), ON_BOTH(split_on_x),
                                       ON_BOTH(log_with_query_table_on_x)};
    return RUN_LIVE_TESTS(tests);
}
