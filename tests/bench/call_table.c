#include "bench/call_table.h"

#include "support/json.h"

#define FOUR_FIELDS "'projection': {'_id': 0, 'uid': 1, 'ts': 1, 'channel': 1, 'ad_id': 1}"
#define LATEST(count) "'sort': {'ts': -1}, 'limit': " #count
#define FIND(filter, opts) "'op': 'find', 'filter': {" filter "}, 'opts': {" opts "}"
#define PIPELINE(stages) "'op': 'aggregate', 'pipeline': [" stages "]"
#define COMMAND(fields) "'op': 'command', 'doc': {" fields "}"
#define WRITE(op, filter, doc) "'op': '" op "', 'filter': {" filter "}, 'doc': {" doc "}"
#define BY_UID "'uid': @uid"
#define BY_ID "'_id': @id"
#define BY_HOT_UID "'uid': '" HOT_UID "'"
#define SET_COPIED "'$inc': {'ad_id': 1}"
#define SET_OTHER "'$set': {'seen': true}"
#define MAKE_INDEX                                                                                 \
    COMMAND("'createIndexes': 'clicks', 'indexes': [{'key': {'country': 1}, 'name': 'c'}]")
#define DROP_INDEX "'op': 'drop_index', 'name': 'c'"

const timed_call_t TIMED_CALLS[] = {
    {"find four fields by uid", .step = FIND(BY_UID, FOUR_FIELDS)},
    {"find four fields of a hot uid", .step = FIND(BY_HOT_UID, FOUR_FIELDS)},
    {"find four fields of 100 uids", FIND("'uid': {'$in': [@many]}", FOUR_FIELDS), 100,
     .each = "@uid"},
    {"find documents by uid", .step = FIND(BY_UID, "")},
    {"find documents of a hot uid", .step = FIND(BY_HOT_UID, "")},
    {"find a hot uid's latest 20", .step = FIND(BY_HOT_UID, LATEST(20))},
    {"find large documents by uid", .step = FIND("'uid': 'large'", "")},
    {"find by ObjectId", .step = FIND(BY_ID, ""), .must = 1.3, .aim = 1.05},
    {"find the last hour", .step = FIND("'ts': {'$gte': @hour}", "")},
    {"find the latest 50", .step = FIND("", LATEST(50))},
    {"find without an index", .step = FIND("'ad_id': 7, 'country': 'DE'", "")},
    {"find, the old call",
     .step = "'op': 'old_find', 'filter': {" BY_UID "}, 'opts': {" FOUR_FIELDS "}"},
    {"find, as a command",
     .step = COMMAND("'find': 'clicks', 'filter': {" BY_UID "}, " FOUR_FIELDS)},
    {"count by uid", .step = "'op': 'count_documents', 'filter': {" BY_UID "}"},
    {"count by uid, the old call", .step = "'op': 'old_count', 'filter': {" BY_UID "}"},
    {"count the last day", .step = "'op': 'count_documents', 'filter': {'ts': {'$gte': @day}}"},
    {"count all", .step = "'op': 'count_documents'"},
    {"count, estimated", .step = "'op': 'estimated_count'"},
    {"distinct ads of a uid",
     .step = COMMAND("'distinct': 'clicks', 'key': 'ad_id', 'query': {" BY_UID "}")},
    {"distinct channels", .step = COMMAND("'distinct': 'clicks', 'key': 'channel'")},
    {"distinct uids", .step = COMMAND("'distinct': 'clicks', 'key': 'uid'")},
    {"aggregate a uid's ads", .step = PIPELINE("{'$match': {" BY_UID "}}, " TOP_BY("ad_id"))},
    {"aggregate the top uids", .step = PIPELINE(TOP_BY("uid"))},
    {"aggregate the top ads", .step = PIPELINE(TOP_BY("ad_id"))},
    {"aggregate a group for each click", .step = PIPELINE(TOP_BY("cookie"))},
    {"aggregate a sum",
     .step = PIPELINE("{'$group': {'_id': '$country', 'n': {'$sum': '$ad_id'}}}")},
    {"aggregate a $lookup by uid",
     .step = PIPELINE(
         "{'$sort': {'ts': 1}}, {'$limit': 20}, {'$lookup': {'from': 'clicks', 'as': 'n', "
         "'localField': 'uid', 'foreignField': 'uid'}}, {'$project': {'n': {'$size': '$n'}}}")},
    {"explain",
     .step = COMMAND("'explain': {'find': 'clicks', 'filter': {" BY_UID "}, " FOUR_FIELDS "}")},
    {"watch an insert", .step = "'op': 'watch', 'doc': @click"},
    {"insert_one", .step = "'op': 'insert_one', 'doc': @click"},
    {"insert_one of a large document", .step = "'op': 'insert_one', 'doc': @large"},
    {"insert, the old call", .step = "'op': 'insert', 'doc': @click"},
    {"insert_many of 20", "'op': 'insert_many', 'docs': [@many]", 20, .each = "@click"},
    {"insert_many of 1,000", "'op': 'insert_many', 'docs': [@many]", 1000, .each = "@click"},
    {"update_one by uid and time", .step = WRITE("update_one", BY_UID ", 'ts': @ts", SET_COPIED)},
    {"update_one by ObjectId", .step = WRITE("update_one", BY_ID, SET_OTHER)},
    {"update_one that upserts", .step = WRITE("update_one", "'uid': @id, 'ts': @hour",
                                              SET_COPIED) ", 'opts': {'upsert': true}"},
    {"update_many by uid", .step = WRITE("update_many", BY_UID, SET_COPIED)},
    {"update_many of a hot uid", .step = WRITE("update_many", BY_HOT_UID, SET_COPIED)},
    {"update by uid, the old call",
     .step = WRITE("update", BY_UID, SET_OTHER) ", 'opts': {'multi': true}"},
    {"replace_one by ObjectId",
     .step = WRITE("replace_one", BY_ID, BY_UID ", 'ts': @ts, 'ad_id': 1")},
    {"find_and_modify by ObjectId", .step = WRITE("find_and_modify", BY_ID, SET_COPIED)},
    {"delete_one by ObjectId", .step = "'op': 'delete_one', 'filter': {" BY_ID "}"},
    {"delete_many by uid", .step = "'op': 'delete_many', 'filter': {" BY_UID "}"},
    {"bulk of 100 updates by ObjectId",
     "'op': 'bulk', 'opts': {'ordered': false}, 'steps': [@many]", 100,
     .each = "{" WRITE("update_one", BY_ID, SET_COPIED) "}"},
    {"transaction: an insert and a find",
     .step = "'op': 'transaction', 'commit': true, 'steps': [{'on': 'clicks', 'op': 'insert_one', "
             "'doc': @click}, "
             "{'on': 'clicks', " FIND(BY_UID, FOUR_FIELDS) "}]"},
    {"list the indexes", .step = "'op': 'list_indexes'"},
    {"listCollections", .step = COMMAND("'listCollections': 1")},
    {"collStats", .step = COMMAND("'collStats': 'clicks'")},
    {"validate", .step = COMMAND("'validate': 'clicks'")},
    {"create an index", MAKE_INDEX, .after = DROP_INDEX},
    {"drop an index", DROP_INDEX, .before = MAKE_INDEX},
    {"rename", "'op': 'rename', 'name': 'flicks'",
     .after = "'on': 'flicks', 'op': 'rename', 'name': 'clicks'"},
    {"drop", "'on': 'flicks', 'op': 'drop'", 100, "@click",
     .before = "'on': 'flicks', 'op': 'insert_many', 'docs': [@many]"},
};

const size_t TIMED_CALL_COUNT = sizeof TIMED_CALLS / sizeof TIMED_CALLS[0];

/* ---- The clicks ---- */

enum { HOT_SHARE = 50, LARGE_CLICKS = 10, LARGE_BYTES = 500000 };
static const int64_t HOUR_MILLISECONDS = 3600000;

history_t history_new(int64_t clicks, int days)
{
    const int64_t now = (int64_t)time(NULL) * 1000;
    return (history_t){{clicks, now - HOUR_MILLISECONDS * 24 * days}, now};
}

static int64_t time_of(const history_t *history, int64_t number)
{
    const int64_t first = history->log.first_time;
    return first + (history->last_time - first) * number / history->log.count;
}

static bson_oid_t id_of(int64_t time, int64_t number)
{
    bson_oid_t id;
    bson_oid_init_from_string(&id, text_of("%08" PRIx64 "%016" PRIx64, time / 1000, number));
    return id;
}

static void append_click(const history_t *history, int64_t number, int64_t time, const char *uid,
                         bson_t *doc)
{
    const bson_oid_t id = id_of(time, number);
    bson_t click = BSON_INITIALIZER;
    click_append(&history->log, number, &click);
    BCON_APPEND(doc, "_id", BCON_OID(&id), "uid", BCON_UTF8(uid), "ts", BCON_DATE_TIME(time));
    bson_copy_to_excluding_noinit(&click, doc, "uid", "ts", NULL);
    bson_destroy(&click);
    if (strncmp(uid, "large", strlen("large")) == 0) {
        BSON_APPEND_UTF8(doc, "page", text_of("%*s", LARGE_BYTES, ""));
    }
}

void history_append(const click_log_t *log, int64_t number, bson_t *doc)
{
    const history_t *history = (const history_t *)log;
    const visitor_t visitor = click_visitor(log, number);
    const char *uid = number % HOT_SHARE == HOT_SHARE - 1 ? HOT_UID : visitor.text;
    if (number % (log->count / LARGE_CLICKS) == HOT_SHARE - 1) {
        uid = "large";
    }
    append_click(history, number, time_of(history, number), uid, doc);
    json_release();
}

/* ---- Filling in ---- */

static const char *date_text(int64_t time)
{
    return text_of("{'$date': {'$numberLong': '%" PRId64 "'}}", time);
}

static const char *new_click(const history_t *history, int64_t use, const char *uid)
{
    bson_t *click = blank();
    append_click(history, history->log.count + use, history->last_time + use, uid, click);
    return json_text(click);
}

static const char *value_of(const history_t *history, const char *name, int64_t use)
{
    /* An even number is never the hot uid's. */
    const int64_t number =
        (int64_t)(hash_u64((uint64_t)use) % (uint64_t)history->log.count) / 2 * 2;
    const int64_t time = time_of(history, number);
    const visitor_t visitor = click_visitor(&history->log, number);
    if (strcmp(name, "uid") == 0) {
        return text_of("'%s'", visitor.text);
    }
    if (strcmp(name, "id") == 0) {
        const bson_oid_t id = id_of(time, number);
        char hex[25];
        bson_oid_to_string(&id, hex);
        return text_of("{'$oid': '%s'}", hex);
    }
    if (strcmp(name, "click") == 0 || strcmp(name, "large") == 0) {
        /* New clicks are of new visitors, so that the stored ones keep their ten or so. */
        return new_click(history, use, text_of("%s %s", name, visitor.text));
    }
    const int64_t hours = strcmp(name, "day") == 0 ? 24 : 1;
    return date_text(strcmp(name, "ts") == 0 ? time
                                             : history->last_time - hours * HOUR_MILLISECONDS);
}

static void fill_in(const history_t *history, const timed_call_t *call, const char *text, FILE *out)
{
    static int64_t uses;
    const int64_t use = ++uses;
    for (const char *mark; (mark = strchr(text, '@'));) {
        fwrite(text, 1, (size_t)(mark - text), out);
        const size_t length = strspn(mark + 1, "abcdefghijklmnopqrstuvwxyz");
        const char *name = text_of("%.*s", (int)length, mark + 1);
        text = mark + 1 + length;
        if (strcmp(name, "many") != 0) {
            fputs(value_of(history, name, use), out);
            continue;
        }
        for (int i = 0; i < call->count; i++) {
            fputs(i > 0 ? ", " : "", out);
            fill_in(history, call, call->each, out);
        }
    }
    fputs(text, out);
}

const char *history_fill_in(const history_t *history, const timed_call_t *call, const char *text)
{
    char *filled;
    size_t size;
    FILE *out = open_memstream(&filled, &size);
    fill_in(history, call, text, out);
    fclose(out);
    const char *held = text_of("%s", filled);
    free(filled);
    return held;
}
