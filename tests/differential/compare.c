/* Decides whether the two sides of the differential test agree. They must give the same answer and
 * hold the same documents, unless MongoDB leaves a choice or the manual lists a difference. */
#include "differential/compare.h"

#include "support/json.h"
#include "support/results.h"

static const bson_t *contents_of(const side_t *side, const char *collection)
{
    return part(side->run(side, json("{'op': 'find', 'on': '%s'}", collection)), "docs");
}

static const bson_t *contents(const side_t *side)
{
    return contents_of(side, STEP_COLLECTION);
}

static void replace_contents(const side_t *side, const bson_t *docs)
{
    side->run(side, json("{'op': 'delete_many'}"));
    if (docs && !bson_empty(docs)) {
        side->run(side,
                  keep(BCON_NEW("op", "insert_many", "docs", BCON_ARRAY(docs), "opts", "{",
                                "ordered", BCON_BOOL(false), "validate", BCON_BOOL(false), "}")));
    }
}

static bool same_contents(const bson_t *left, const bson_t *right)
{
    return strcmp(comparable(left, ANY_ORDER), comparable(right, ANY_ORDER)) == 0;
}

/* Whether a query table has one row for each document, with the same values. The layout's list of
 * fields is not known here, so a field counts as copied if any row has it. */
static bool rows_match(const bson_t *rows, const bson_t *docs)
{
    bson_t *expected = blank();
    const char *seen = json_text(rows);
    for (size_t i = 0; item(docs, i); i++) {
        bson_t *row = blank();
        bson_iter_t field;
        for (bson_iter_init(&field, item(docs, i)); bson_iter_next(&field);) {
            if (strstr(seen, text_of("\"%s\" :", bson_iter_key(&field)))) {
                bson_append_iter(row, NULL, 0, &field);
            }
        }
        push(expected, row);
    }
    return same_contents(rows, expected);
}

static const char *compare_tables(const comparison_t *comparison, const bson_t *plain,
                                  const bson_t *split)
{
    if (!same_contents(plain, split)) {
        return text_of("the contents differ\n  plain: %s\n  split: %s",
                       comparable(plain, ANY_ORDER), comparable(split, ANY_ORDER));
    }
    for (size_t i = 0; i < comparison->layout->query_table_count; i++) {
        const bson_t *rows = contents_of(&comparison->split, comparison->layout->query_tables[i]);
        if (!rows || !rows_match(rows, split)) {
            return text_of("%s differs from the log\n  rows: %s\n  log:  %s",
                           comparison->layout->query_tables[i], json_text(rows), json_text(split));
        }
    }
    return NULL;
}

/* Each word in `ops` has a space before and after it. */
static bool op_is_one_of(const bson_t *step, const char *ops)
{
    return strstr(ops, text_of(" %s ", string_at(step, "op"))) != NULL;
}

static bool is_read(const bson_t *step)
{
    return op_is_one_of(step, " find aggregate count_documents estimated_count old_find old_count "
                              "list_indexes ") ||
           has(step, "doc.find") || has(step, "doc.aggregate") || has(step, "doc.count") ||
           has(step, "doc.distinct");
}

/* Whether the step changes one document, and leaves the choice among its matches to the server. */
static bool takes_any_match(const bson_t *step)
{
    return op_is_one_of(step, " update_one replace_one delete_one ") ||
           (op_is_one_of(step, " update remove ") && !number_at(step, "opts.multi")) ||
           (op_is_one_of(step, " find_and_modify ") && !has(step, "opts.sort"));
}

static bool changes_many(const bson_t *step)
{
    return op_is_one_of(step, " update_many ") ||
           (op_is_one_of(step, " update ") && number_at(step, "opts.multi"));
}

static bool has_array_in_partition_key(const bson_t *docs)
{
    const char *text = json_text(docs);
    static const char *const FIELDS[] = {"uid", "w", "sub", "k", "kind", "ts"};
    for (size_t i = 0; i < sizeof FIELDS / sizeof FIELDS[0]; i++) {
        if (strstr(text, text_of("\"%s\" : [", FIELDS[i]))) {
            return true;
        }
    }
    return false;
}

/* ObjectIds are left out, since comparable() gives the same text for all of them. */
static bool has_repeated_id(const bson_t *docs)
{
    const char *seen = "";
    for (size_t i = 0; item(docs, i); i++) {
        bson_iter_t id;
        bson_iter_init_find(&id, item(docs, i), "_id");
        const char *text =
            text_of("<%s>", comparable(keep(BCON_NEW("_id", BCON_ITER(&id))), ANY_NUMBER_TYPE));
        if (!BSON_ITER_HOLDS_OID(&id) && strstr(seen, text)) {
            return true;
        }
        seen = text_of("%s%s", seen, text);
    }
    return false;
}

typedef struct {
    const bson_t *step;
    const bson_t *before; /* The documents before the step. A read has none of the three lists. */
    const bson_t *plain_result;
    const bson_t *split_result;
    const bson_t *plain_after;
    const bson_t *split_after;
} step_outcome_t;

static bool is_batch(const bson_t *step)
{
    return op_is_one_of(step, " bulk transaction ") || has(step, "doc.updates");
}

/* A read from a covering index returns fields in the order of the index, not of the document. */
static bool differs_only_in_field_order(const comparison_t *comparison,
                                        const step_outcome_t *outcome)
{
    return comparison->layout->has_covering_index &&
           strcmp(answer_in_any_field_order(outcome->step, outcome->plain_result),
                  answer_in_any_field_order(outcome->step, outcome->split_result)) == 0;
}

/* Whether a write differs in a way that the manual lists. A refusal counts only on a layout or
 * deployment that it applies to, and must have changed nothing unless it ended a batch. */
static bool is_known_difference(const comparison_t *comparison, const step_outcome_t *outcome)
{
    const char *split_text = json_text(outcome->split_result);
    const char *plain_text = json_text(outcome->plain_result);
    const bool split = comparison->layout->log_is_split;
    const bool unchanged =
        is_batch(outcome->step) || same_contents(outcome->before, outcome->split_after);
    const bool plain_failed = strstr(plain_text, "\"code\"") != NULL;
    if (differs_only_in_field_order(comparison, outcome) &&
        same_contents(outcome->plain_after, outcome->split_after)) {
        return true;
    }
    if (strstr(split_text, "cannot be an array")) {
        return unchanged && (has_array_in_partition_key(outcome->plain_after) || plain_failed ||
                             is_batch(outcome->step) || takes_any_match(outcome->step));
    }
    if (strstr(split_text, "needs a transaction") || strstr(split_text, "needs transactions")) {
        return unchanged && split && comparison->standalone;
    }
    if (strstr(split_text, "a cluster cannot") || strstr(split_text, "once the log is spread") ||
        strstr(split_text, "cannot be sharded")) {
        return unchanged && comparison->cluster;
    }
    if (comparison->cluster && op_is_one_of(outcome->step, " transaction ") &&
        strstr(split_text, "E11000") && strstr(plain_text, "E11000")) {
        return same_contents(outcome->before, outcome->split_after);
    }
    if (strstr(split_text, "a unique index without")) {
        return unchanged && split;
    }
    if (split && has_repeated_id(outcome->split_after)) {
        return strstr(plain_text, "index: _id_ dup key") != NULL;
    }
    /* The sides visit documents in different orders. So when an update of many fails on both, they
     * may have changed different documents by then. */
    return changes_many(outcome->step) && plain_failed && !number_at(outcome->split_result, "ok") &&
           !strstr(split_text, "appshard:");
}

static bool sides_agree(const step_outcome_t *outcome)
{
    const unsigned leniency = ANY_ORDER | step_leniency(outcome->step);
    return strcmp(answer_text(outcome->step, outcome->plain_result),
                  answer_text(outcome->step, outcome->split_result)) == 0 &&
           strcmp(comparable(outcome->plain_after, leniency),
                  comparable(outcome->split_after, leniency)) == 0;
}

/* The same step, with a filter that matches at most the document `doc`. A string id is matched as
 * a regular expression, because under a collation $eq could match a second id. */
static const bson_t *narrow_to_document(const bson_t *step, const bson_t *doc)
{
    bson_iter_t id;
    bson_iter_init_find(&id, doc, "_id");
    const char *id_operator = BSON_ITER_HOLDS_UTF8(&id) ? "$regex" : "$eq";
    bson_t *narrowed = blank();
    bson_copy_to_excluding_noinit(step, narrowed, "filter", NULL);
    BCON_APPEND(narrowed, "filter", "{", "$and", "[", BCON_DOCUMENT(part(step, "filter")), "{",
                "_id", "{", id_operator, BCON_ITER(&id), "}", "}", "]", "}");
    return narrowed;
}

static bool may_have_matched(const bson_t *result)
{
    /* In driver 2 the old write calls have no reply, and so no count. */
    if (!number_at(result, "ok") || !has(result, "reply")) {
        return true;
    }
    return number_at(result, "reply.matchedCount") > 0 || number_at(result, "reply.nMatched") > 0 ||
           number_at(result, "reply.deletedCount") > 0 || number_at(result, "reply.nRemoved") > 0 ||
           number_at(result, "reply.lastErrorObject.n") > 0;
}

/* The sides may have chosen different documents for a write of one. This repeats the write on the
 * plain side for each document in turn, and keeps the first outcome that agrees with
 * the layout's. */
static bool agrees_for_some_match(const comparison_t *comparison, step_outcome_t *outcome)
{
    const side_t *plain = &comparison->plain;
    for (size_t i = 0; item(outcome->before, i); i++) {
        replace_contents(plain, outcome->before);
        step_outcome_t tried = *outcome;
        tried.plain_result =
            plain->run(plain, narrow_to_document(outcome->step, item(outcome->before, i)));
        tried.plain_after = contents(plain);
        if (may_have_matched(tried.plain_result) && sides_agree(&tried)) {
            outcome->plain_after = tried.plain_after;
            return true;
        }
    }
    return false;
}

static const char *describe_side(const bson_t *step, const bson_t *result)
{
    const char *message = strstr(json_text(result), "\"message\"");
    return text_of("%s %.300s", answer_text(step, result), message ? message : "");
}

static const char *describe_answers(const step_outcome_t *outcome)
{
    return text_of("the answers differ\n  plain: %s\n  split: %s",
                   describe_side(outcome->step, outcome->plain_result),
                   describe_side(outcome->step, outcome->split_result));
}

static void run_on_both(const comparison_t *comparison, const bson_t *step)
{
    comparison->plain.run(&comparison->plain, step);
    comparison->split.run(&comparison->split, step);
}

/* Takes both sides back to the documents from before the step, so that the history can go on after
 * a known difference. */
static void restore_both_sides(const comparison_t *comparison, const step_outcome_t *outcome)
{
    /* The generator's only unique index is "u", which the layout may have refused. */
    if (has(outcome->step, "doc.createIndexes")) {
        comparison->plain.run(&comparison->plain, json("{'op': 'drop_index', 'name': 'u'}"));
    }
    /* If the step was the first write, the collection may exist on one side only. An insert that
     * every layout accepts creates it on both. */
    run_on_both(comparison,
                json("{'op': 'insert_one', 'doc': {'uid': 'a', 'w': 0, 'sub': {'k': 'a'}}}"));
    replace_contents(&comparison->plain, outcome->before);
    replace_contents(&comparison->split, outcome->before);
}

/* When the caller has an index on the key of a `distinct`, the server's choice of plan decides
 * whether a missing field counts as null. Such a step cannot be compared. */
static bool has_no_single_answer(const comparison_t *comparison, const bson_t *step)
{
    const char *text = json_text(step);
    return strstr(text, "\"distinct\"") &&
           (strstr(text, "\"key\" : \"uid\"") || strstr(text, "\"key\" : \"v\"")) &&
           has(comparison->plain.run(&comparison->plain, json("{'op': 'list_indexes'}")), "docs.1");
}

static void run_step(comparison_t *comparison, step_outcome_t *outcome)
{
    outcome->plain_result = comparison->plain.run(&comparison->plain, outcome->step);
    outcome->split_result = comparison->split.run(&comparison->split, outcome->step);
    const bson_t *inner_results = part(outcome->split_result, "steps");
    comparison->calls += inner_results ? bson_count_keys(inner_results) : 1;
}

/* A find that an index answers alone sees a missing field as null. So the plain collection has a
 * second answer, which it gives when it reads the documents. */
static bool agrees_without_index(const comparison_t *comparison, const step_outcome_t *outcome)
{
    const bson_t *step = outcome->step;
    if (!op_is_one_of(step, " find ") || !has(step, "opts.projection") || has(step, "opts.hint")) {
        return false;
    }
    bson_t *opts = json("{'hint': {'$natural': 1}}");
    bson_concat(opts, part(step, "opts"));
    bson_t *hinted = blank();
    bson_copy_to_excluding_noinit(step, hinted, "opts", NULL);
    BSON_APPEND_DOCUMENT(hinted, "opts", opts);
    step_outcome_t tried = *outcome;
    tried.plain_result = comparison->plain.run(&comparison->plain, hinted);
    return number_at(tried.plain_result, "ok") && sides_agree(&tried);
}

static const char *compare_read(comparison_t *comparison, const bson_t *step)
{
    step_outcome_t outcome = {.step = step};
    run_step(comparison, &outcome);
    if (sides_agree(&outcome)) {
        return NULL;
    }
    comparison->known_differences++;
    if (differs_only_in_field_order(comparison, &outcome) ||
        agrees_without_index(comparison, &outcome)) {
        return NULL;
    }
    return describe_answers(&outcome);
}

/* Generated ObjectIds differ between the sides, and would sort later results differently. */
static void remove_generated_ids(const comparison_t *comparison, const bson_t *docs)
{
    if (strstr(comparable(docs, IN_ORDER), "_id: ObjectId")) {
        run_on_both(comparison, json("{'op': 'delete_many', 'filter': "
                                     "{'_id': {'$gte': {'$oid': '000000000000000000000000'}}}}"));
    }
}

static const char *compare_write(comparison_t *comparison, const bson_t *step)
{
    step_outcome_t outcome = {.step = step, .before = contents(&comparison->plain)};
    run_step(comparison, &outcome);
    outcome.plain_after = contents(&comparison->plain);
    outcome.split_after = contents(&comparison->split);
    if (!sides_agree(&outcome)) {
        if (is_known_difference(comparison, &outcome)) {
            comparison->known_differences++;
            /* The rows must equal the log even so, unless a repeated id leaves that undefined. */
            const bson_t *log = outcome.split_after;
            const char *rows = has_repeated_id(log) ? NULL : compare_tables(comparison, log, log);
            restore_both_sides(comparison, &outcome);
            return rows;
        }
        if (!takes_any_match(step) || !agrees_for_some_match(comparison, &outcome)) {
            const char *tables =
                compare_tables(comparison, outcome.plain_after, outcome.split_after);
            return text_of("%s\n%s", describe_answers(&outcome), tables ? tables : "");
        }
    }
    /* A first write creates the collection even if its transaction aborts. */
    if (op_is_one_of(step, " transaction ") && !item(outcome.before, 0) &&
        !item(outcome.plain_after, 0)) {
        restore_both_sides(comparison, &outcome);
    }
    /* The sides agree, so their documents can differ only in the order of an upsert's fields. The
     * plain side takes over the layout's order, or later steps would differ too. */
    if (!same_contents(outcome.plain_after, outcome.split_after)) {
        outcome.plain_after = outcome.split_after;
        replace_contents(&comparison->plain, outcome.split_after);
    }
    const char *difference = compare_tables(comparison, outcome.plain_after, outcome.split_after);
    if (!difference) {
        remove_generated_ids(comparison, outcome.plain_after);
    }
    return difference;
}

/* Returns a description of the difference, or NULL if there is none. */
static const char *compare_step(comparison_t *comparison, const bson_t *step)
{
    if (has_no_single_answer(comparison, step)) {
        return NULL;
    }
    if (is_read(step)) {
        return compare_read(comparison, step);
    }
    return compare_write(comparison, step);
}

/* Emptying a collection is much quicker than dropping and creating it. The insert makes sure that
 * it exists on both sides. */
static void empty_side(const side_t *side)
{
    side->run(side, json("{'op': 'insert_one', 'doc': {}}"));
    side->run(side, json("{'op': 'delete_many'}"));
    if (has(side->run(side, json("{'op': 'list_indexes'}")), "docs.1")) {
        side->run(side, json("{'op': 'drop_index', 'name': '*'}"));
    }
}

char *compare_history(comparison_t *comparison, const bson_t *history)
{
    empty_side(&comparison->plain);
    empty_side(&comparison->split);
    char *report = NULL;
    for (size_t i = 0; !report && item(history, i); i++) {
        const char *difference = compare_step(comparison, item(history, i));
        if (difference) {
            report = bson_strdup_printf("at step %zu %s", i, difference);
        }
        json_release();
    }
    json_release();
    return report;
}
