#include "differential/referee.h"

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

static void fill(const side_t *side, const bson_t *docs)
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

/* A query table has a row for each document, with the fields that any row shows it to copy. */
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

static const char *compare_tables(const match_t *match, const bson_t *plain, const bson_t *split)
{
    if (!same_contents(plain, split)) {
        return text_of("the contents differ\n  plain: %s\n  split: %s",
                       comparable(plain, ANY_ORDER), comparable(split, ANY_ORDER));
    }
    for (size_t i = 0; i < match->layout->query_table_count; i++) {
        const bson_t *rows = contents_of(&match->split, match->layout->query_tables[i]);
        if (!rows || !rows_match(rows, split)) {
            return text_of("%s differs from the log\n  rows: %s\n  log:  %s",
                           match->layout->query_tables[i], json_text(rows), json_text(split));
        }
    }
    return NULL;
}

static bool op_in(const bson_t *step, const char *ops)
{
    return strstr(ops, text_of(" %s ", string_at(step, "op"))) != NULL;
}

static bool is_read(const bson_t *step)
{
    return op_in(step, " find aggregate count_documents estimated_count old_find old_count "
                       "list_indexes ") ||
           has(step, "doc.find") || has(step, "doc.aggregate") || has(step, "doc.count") ||
           has(step, "doc.distinct");
}

static bool takes_any_match(const bson_t *step)
{
    return op_in(step, " update_one replace_one delete_one ") ||
           (op_in(step, " update remove ") && !number_at(step, "opts.multi")) ||
           (op_in(step, " find_and_modify ") && !has(step, "opts.sort"));
}

static bool changes_many(const bson_t *step)
{
    return op_in(step, " update_many ") ||
           (op_in(step, " update ") && number_at(step, "opts.multi"));
}

static bool has_array_in_placing_field(const bson_t *docs)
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
    const bson_t *before;
    const bson_t *plain_result;
    const bson_t *split_result;
    const bson_t *plain_after;
    const bson_t *split_after;
} round_t;

static bool is_batch(const bson_t *step)
{
    return op_in(step, " bulk transaction ") || has(step, "doc.updates");
}

static bool is_in_index_order(const match_t *match, const round_t *round)
{
    return match->layout->has_covering_index &&
           strcmp(answer_in_any_field_order(round->step, round->plain_result),
                  answer_in_any_field_order(round->step, round->split_result)) == 0;
}

/* The differences that the manual lists, each only where it applies. */
static bool is_known_difference(const match_t *match, const round_t *round)
{
    const char *said = json_text(round->split_result);
    const char *plain_said = json_text(round->plain_result);
    const bool split = match->layout->log_is_split;
    const bool unchanged =
        is_batch(round->step) || same_contents(round->before, round->split_after);
    const bool plain_failed = strstr(plain_said, "\"code\"") != NULL;
    if (is_in_index_order(match, round) && same_contents(round->plain_after, round->split_after)) {
        return true;
    }
    if (strstr(said, "cannot be an array")) {
        return unchanged && (has_array_in_placing_field(round->plain_after) || plain_failed ||
                             is_batch(round->step) || takes_any_match(round->step));
    }
    if (strstr(said, "needs a transaction")) {
        return unchanged && split && match->standalone;
    }
    if (strstr(said, "a cluster cannot") || strstr(said, "once the log is spread") ||
        strstr(said, "cannot be sharded")) {
        return unchanged && match->cluster;
    }
    if (match->cluster && op_in(round->step, " transaction ") && strstr(said, "E11000") &&
        strstr(plain_said, "E11000")) {
        return same_contents(round->before, round->split_after);
    }
    if (strstr(said, "a unique index without")) {
        return unchanged && split;
    }
    if (split && has_repeated_id(round->split_after)) {
        return strstr(plain_said, "index: _id_ dup key") != NULL;
    }
    /* Documents are met in any order, so a change of many that fails may have got further. */
    return changes_many(round->step) && plain_failed && !number_at(round->split_result, "ok") &&
           !strstr(said, "appshard:");
}

static bool agree(const round_t *round)
{
    const unsigned leniency = ANY_ORDER | step_leniency(round->step);
    return strcmp(answer_text(round->step, round->plain_result),
                  answer_text(round->step, round->split_result)) == 0 &&
           strcmp(comparable(round->plain_after, leniency),
                  comparable(round->split_after, leniency)) == 0;
}

/* Tries each match in turn on the plain collection. */
static bool agrees_for_some_match(const match_t *match, round_t *round)
{
    for (size_t first = 0; item(round->before, first); first++) {
        bson_iter_t id;
        bson_iter_init_find(&id, item(round->before, first), "_id");
        fill(&match->plain, round->before);
        bson_t *pinned = blank();
        bson_copy_to_excluding_noinit(round->step, pinned, "filter", NULL);
        BCON_APPEND(pinned, "filter", "{", "$and", "[", BCON_DOCUMENT(part(round->step, "filter")),
                    "{", "_id", "{", BSON_ITER_HOLDS_UTF8(&id) ? "$regex" : "$eq", BCON_ITER(&id),
                    "}", "}", "]", "}");
        round_t tried = *round;
        tried.plain_result = match->plain.run(&match->plain, pinned);
        tried.plain_after = contents(&match->plain);
        const bool matched = number_at(tried.plain_result, "reply.matchedCount") +
                                 number_at(tried.plain_result, "reply.nMatched") +
                                 number_at(tried.plain_result, "reply.deletedCount") +
                                 number_at(tried.plain_result, "reply.nRemoved") +
                                 number_at(tried.plain_result, "reply.lastErrorObject.n") >
                             0;
        const bool uncounted = !has(tried.plain_result, "reply"); /* the old calls of driver 2 */
        if ((matched || uncounted || !number_at(tried.plain_result, "ok")) && agree(&tried)) {
            round->plain_after = tried.plain_after;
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

static const char *describe(const round_t *round)
{
    return text_of("the answers differ\n  plain: %s\n  split: %s",
                   describe_side(round->step, round->plain_result),
                   describe_side(round->step, round->split_result));
}

static void make_alike(const match_t *match, const round_t *round)
{
    if (has(round->step, "doc.createIndexes")) {
        match->plain.run(&match->plain, json("{'op': 'drop_index', 'name': 'u'}"));
    }
    /* A refused first insert has made the collection on one side only. */
    const bson_t *first =
        json("{'op': 'insert_one', 'doc': {'uid': 'a', 'w': 0, 'sub': {'k': 'a'}}}");
    match->plain.run(&match->plain, first);
    match->split.run(&match->split, first);
    fill(&match->plain, round->before);
    fill(&match->split, round->before);
}

/* With an index of the caller's on its key, whether `distinct` counts a missing field as null
 * depends on the server's choice of plan. Such a call has no one answer. */
static bool is_in_doubt(const match_t *match, const bson_t *step)
{
    const char *text = json_text(step);
    return strstr(text, "\"distinct\"") &&
           (strstr(text, "\"key\" : \"uid\"") || strstr(text, "\"key\" : \"v\"")) &&
           has(match->plain.run(&match->plain, json("{'op': 'list_indexes'}")), "docs.1");
}

static const char *play_step(match_t *match, const bson_t *step)
{
    if (is_in_doubt(match, step)) {
        return NULL;
    }
    round_t round = {.step = step, .before = is_read(step) ? NULL : contents(&match->plain)};
    round.plain_result = match->plain.run(&match->plain, step);
    round.split_result = match->split.run(&match->split, step);
    match->calls +=
        has(round.split_result, "steps") ? bson_count_keys(part(round.split_result, "steps")) : 1;
    if (is_read(step)) {
        if (agree(&round)) {
            return NULL;
        }
        match->known_differences++;
        return is_in_index_order(match, &round) ? NULL : describe(&round);
    }
    round.plain_after = contents(&match->plain);
    round.split_after = contents(&match->split);
    if (!agree(&round)) {
        if (is_known_difference(match, &round)) {
            match->known_differences++;
            make_alike(match, &round);
            return NULL;
        }
        if (!takes_any_match(step) || !agrees_for_some_match(match, &round)) {
            const char *tables = compare_tables(match, round.plain_after, round.split_after);
            return text_of("%s\n%s", describe(&round), tables ? tables : "");
        }
    }
    /* On a cluster, a first write makes the collection even if its transaction aborts. */
    if (match->cluster && op_in(step, " transaction ") && !item(round.before, 0) &&
        !item(round.plain_after, 0)) {
        make_alike(match, &round);
    }
    if (!same_contents(round.plain_after, round.split_after)) { /* only in the order of fields */
        round.plain_after = round.split_after;
        fill(&match->plain, round.split_after);
    }
    const char *difference = compare_tables(match, round.plain_after, round.split_after);
    /* Ids that were made up differ between the sides, and would order later results differently. */
    if (!difference && strstr(comparable(round.plain_after, IN_ORDER), "_id: ObjectId")) {
        const bson_t *remove = json("{'op': 'delete_many', 'filter': {'_id': {'$gte': {'$oid': "
                                    "'000000000000000000000000'}}}}");
        match->plain.run(&match->plain, remove);
        match->split.run(&match->split, remove);
    }
    return difference;
}

/* Emptying is much quicker than dropping and making the collections again. */
static void reset(const side_t *side)
{
    side->run(side, json("{'op': 'insert_one', 'doc': {}}"));
    side->run(side, json("{'op': 'delete_many'}"));
    if (has(side->run(side, json("{'op': 'list_indexes'}")), "docs.1")) {
        side->run(side, json("{'op': 'drop_index', 'name': '*'}"));
    }
}

char *referee_play(match_t *match, const bson_t *history)
{
    reset(&match->plain);
    reset(&match->split);
    char *report = NULL;
    for (size_t i = 0; !report && item(history, i); i++) {
        const char *difference = play_step(match, item(history, i));
        report = difference ? bson_strdup_printf("at step %zu %s", i, difference) : NULL;
        json_release();
    }
    json_release();
    return report;
}
