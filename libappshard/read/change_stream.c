#include "read/change_stream.h"

#include "catalog/cache.h"
#include "catalog/metadata_write.h"
#include "config/lookup.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/event_names.h"
#include "server/driver_quirks.h"
#include "server/session.h"

/* The fields in which an event carries the results of event_rules_expression(). */
#define SOURCE "_appshard_source"
#define TARGET "_appshard_target"
/* An announcement has all that it says in its id, which its event has under any options. */
#define ANNOUNCED "documentKey._id"

bool pipeline_is_change_stream(const bson_t *pipeline)
{
    return doc_has(pipeline, "0.$changeStream");
}

static bool watches(const char *database, const layout_t *layout)
{
    return strcmp(database, "admin") == 0 || strcmp(database, layout->database) == 0;
}

bool change_stream_has_layouts(const config_t *config, const char *database)
{
    VEC_EACH (i, config->layouts) {
        if (watches(database, &config->layouts.items[i])) {
            return true;
        }
    }
    return false;
}

/* ---- The end of a collection ---- */

/* A log under the logical name has had a drop or a rename of its own, as a plain collection would,
 * and lacks only the `invalidate` that follows. */
status_t change_stream_announce_end(call_t *call, const target_t *to)
{
    if (catalog_deployment(call) == DEPLOYMENT_STANDALONE) {
        return STATUS_OK;
    }
    arena_t *arena = &call->arena;
    const char *event = to ? "rename" : "drop";
    bson_t *id = DOC(arena, "collection", BCON_UTF8(call_logical(call)), "event",
                     BCON_UTF8(table_has_logical_name(catalog_log(call)) ? "invalidate" : event),
                     "epoch", BCON_OID(&catalog_record(call)->epoch));
    if (to && !table_has_logical_name(catalog_log(call))) {
        BCON_APPEND(id, "to", "{", "db", BCON_UTF8(to->database), "coll", BCON_UTF8(to->name), "}");
    }
    const bson_t *insert = DOC(arena, "insert", LAYOUTS_COLLECTION, "documents", "[", "{", "_id",
                               BCON_DOCUMENT(id), "}", "]");
    return status_tolerate(metadata_write_documents(call, insert), SERVER_DUPLICATE_KEY);
}

/* `logical` is NULL in a stream on more than one collection, which no such end invalidates. */
static const bson_t *announcement_filter(arena_t *arena, const char *logical)
{
    bson_t *filter = DOC(arena, "operationType", "insert", "ns.coll", LAYOUTS_COLLECTION,
                         ANNOUNCED ".event", "{", "$in", "[", "drop", "rename",
                         BCON_UTF8(logical ? "invalidate" : "drop"), "]", "}");
    if (logical) {
        BSON_APPEND_UTF8(filter, ANNOUNCED ".collection", logical);
    }
    return filter;
}

/* Returns the expression for the event that an announcement stands for. */
static const bson_t *announced_event(arena_t *arena)
{
    return DOC(arena, "_id", "$_id", "operationType", "$" ANNOUNCED ".event", "clusterTime",
               "$clusterTime", "wallTime", "$wallTime", "ns", "{", "$cond", "[", "{", "$eq", "[",
               "$" ANNOUNCED ".event", "invalidate", "]", "}", "$$REMOVE", "{", "db", "$ns.db",
               "coll", "$" ANNOUNCED ".collection", "}", "]", "}", "to", "$" ANNOUNCED ".to");
}

/* ---- The rules ---- */

static void add_record(event_rules_t *rules, const record_t *record, const layout_t *configured)
{
    docs_t layouts = {0};
    VEC_PUSH(rules->arena, layouts, record->tables);
    VEC_PUSH(rules->arena, layouts, record->reshard.to);
    VEC_EACH (i, record->earlier) {
        VEC_PUSH(rules->arena, layouts, record->earlier.items[i]);
    }
    VEC_EACH (i, layouts) {
        layout_t layout;
        if (tables_decode(rules->arena, layouts.items[i], configured, &layout)) {
            event_rules_add_stored(rules, record->logical, &layout);
        }
    }
}

/* Adds the collections that have other names than shard.ini gives. */
static status_t add_unusual(call_t *call, const char *database, const bson_t *usual_tables,
                            event_rules_t *rules)
{
    arena_t *arena = &call->arena;
    const bson_t *find = DOC(arena, "find", LAYOUTS_COLLECTION, "filter",
                             BCON_DOCUMENT(record_unusual_filter(arena, usual_tables)), "batchSize",
                             BCON_INT32(INT32_MAX));
    const bson_t *reply;
    TRY(run_internal_read(call, database, find, &reply));
    if (doc_int(reply, "cursor.id") != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_LIMIT,
            "%s has too many resharded collections for one stream; watch each by itself", database);
    }
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        const record_t record = record_decode(arena, iter_doc(arena, &element));
        const layout_t *configured =
            record.logical
                ? config_lookup(&call->target.router->config, database, record.logical).layout
                : NULL;
        if (configured) {
            add_record(rules, &record, configured);
        }
    }
    return STATUS_OK;
}

static status_t read_rules_of_all(call_t *call, event_rules_t *rules)
{
    TRY(router_check_config(call));
    const config_t *config = &call->target.router->config;
    strings_t databases = {0};
    list_t usual_tables = list_new(&call->arena);
    VEC_EACH (i, config->layouts) {
        const layout_t *layout = &config->layouts.items[i];
        if (watches(call->target.database, layout)) {
            event_rules_add_configured(rules, NULL, layout);
            strings_add_once(&call->arena, &databases, layout->database);
            list_add_array(&usual_tables, tables_encode(&call->arena, layout));
        }
    }
    VEC_EACH (i, databases) {
        TRY(add_unusual(call, databases.items[i], usual_tables.doc, rules));
    }
    return STATUS_OK;
}

/* ---- The stages ---- */

static const bson_t *name_matches(arena_t *arena, const char *path, const char *regex)
{
    return DOC(arena, "$regexMatch", "{", "input", BCON_UTF8(path), "regex", BCON_UTF8(regex), "}");
}

/* The server moves a later `$match` ahead of most stages, but none across this one. */
static const bson_t *replacing_stage(arena_t *arena, const bson_t *expression)
{
    return DOC(arena, "$replaceWith", "{", "$mergeObjects", "[", BCON_DOCUMENT(expression), "]",
               "}");
}

/* The server runs this stage before it looks for an event's images, so that a hidden collection
 * need have none. A rename is judged later, by both of its names. */
static const bson_t *first_stage(arena_t *arena, const event_rules_t *rules, const char *logical)
{
    const bson_t *is_hidden_session =
        session_mark_range(arena, SESSION_FOR_HIDDEN_TRANSACTION, SESSION_FOR_HIDDEN_TRANSACTION);
    const bson_t *meaning = event_rules_expression(rules, "$ns");
    const bson_t *is_shown =
        logical ? DOC(arena, "$toBool", BCON_DOCUMENT(meaning))
                : DOC(arena, "$ne", "[", BCON_DOCUMENT(meaning), BCON_BOOL(false), "]");
    return DOC(arena, "$match", "{", "$or", "[", "{", "$expr", BCON_DOCUMENT(is_shown), "lsid.id",
               "{", "$not", BCON_DOCUMENT(is_hidden_session), "}", "}", "{", "operationType", "{",
               "$in", "[", "rename", "invalidate", "]", "}", "}",
               BCON_DOCUMENT(announcement_filter(arena, logical)), "]", "}");
}

/* Only an adoption can give a log names that no rule covers, and only with another shard.ini. */
static const bson_t *unknown_log_failure(arena_t *arena)
{
    const bson_t *is_staged = name_matches(arena, "$ns.coll", regex_escape(arena, STAGED_INFIX));
    const bson_t *is_unknown =
        DOC(arena, "$and", "[", "$to", "{", "$eq", "[", "$" SOURCE, BCON_BOOL(false), "]", "}", "{",
            "$in", "[", "$" TARGET, "[", BCON_NULL, BCON_BOOL(true), "]", "]", "}",
            BCON_DOCUMENT(is_staged), "]");
    return quirk_failing_stage(arena, is_unknown,
                               ERROR_PREFIX "the collection was adopted under another shard.ini; "
                                            "watch it again from your last token");
}

/* Of a log's collections only the changes of documents count. Of any other, an event counts unless
 * a layout has caused it: a rename to a physical name, or a change to a view under a logical one.
 * Only an expanded stream has the latter, which differs from that of a collection by its lack of a
 * UUID. */
static const bson_t *second_stage(arena_t *arena, const char *logical, bool is_expanded)
{
    const bson_t *not_physical = DOC(arena, "$in", "[", BCON_NULL, BCON_BOOL(true), "]");
    bson_t *of_other =
        DOC(arena, SOURCE, BCON_DOCUMENT(not_physical), TARGET, BCON_DOCUMENT(not_physical));
    if (logical) {
        BCON_APPEND(of_other, "$or", "[", "{", SOURCE, BCON_BOOL(true), "}", "{", TARGET,
                    BCON_BOOL(true), "}", "{", "operationType", "invalidate", "}", "]");
    }
    if (is_expanded) {
        BCON_APPEND(of_other, "$nor", "[", "{", SOURCE, BCON_BOOL(true), "collectionUUID",
                    BCON_NULL, "}", "]");
    }
    return DOC(arena, "$match", "{", "$or", "[", "{", SOURCE, "{", "$type", "string", "}",
               "documentKey", "{", "$exists", BCON_BOOL(true), "}", "}", BCON_DOCUMENT(of_other),
               BCON_DOCUMENT(announcement_filter(arena, logical)), "]", "}");
}

static const bson_t *naming_stage(arena_t *arena)
{
    const bson_t *renamed = DOC(arena, "$mergeObjects", "[", "$$ROOT", "{", "ns", "{", "db",
                                "$ns.db", "coll", "$" SOURCE, "}", "}", "]");
    return replacing_stage(arena, DOC(arena, "$cond", "[", "$" SOURCE, "{", "$cond", "[", "{",
                                      "$eq", "[", "$" SOURCE, BCON_BOOL(true), "]", "}", "$$ROOT",
                                      BCON_DOCUMENT(renamed), "]", "}", "{", "$cond", "[", "{",
                                      "$eq", "[", "$" SOURCE, BCON_NULL, "]", "}", "$$ROOT",
                                      BCON_DOCUMENT(announced_event(arena)), "]", "}", "]"));
}

/* `logical` is the one collection that the rules are of, or NULL. */
static void append_stages(const event_rules_t *rules, const char *logical, const bson_t *options,
                          list_t *stages)
{
    arena_t *arena = rules->arena;
    list_add(stages, first_stage(arena, rules, logical));
    const bson_t *of_target =
        DOC(arena, "$cond", "[", "$to", BCON_DOCUMENT(event_rules_expression(rules, "$to")),
            BCON_NULL, "]");
    list_add(stages, replacing_stage(arena, DOC(arena, "$mergeObjects", "[", "$$ROOT", "{", SOURCE,
                                                BCON_DOCUMENT(event_rules_expression(rules, "$ns")),
                                                TARGET, BCON_DOCUMENT(of_target), "}", "]")));
    list_add(stages, unknown_log_failure(arena));
    list_add(stages, replacing_stage(arena, DOC(arena, "$ifNull", "[", "$$ROOT", BCON_NULL, "]")));
    list_add(stages, second_stage(arena, logical, doc_flag(options, "showExpandedEvents")));
    list_add(stages, naming_stage(arena));
    list_add(stages, DOC(arena, "$unset", "[", SOURCE, TARGET, "]"));
}

/* A reshard copies the rows of a query table under their final names, so its stream cannot go on.
 */
static void append_for_query_table(call_t *call, const table_t *table, list_t *stages)
{
    arena_t *arena = &call->arena;
    const bson_t *is_of_table =
        name_matches(arena, "$ns.coll", partition_names_regex(arena, call_logical(call), table));
    list_add(stages, DOC(arena, "$match", "{", "$expr", BCON_DOCUMENT(is_of_table), "}"));
    list_add(stages, quirk_failing_stage(
                         arena, DOC(arena, "$and", "[", "$to", BCON_DOCUMENT(is_of_table), "]"),
                         ERROR_PREFIX "the query table was resharded or renamed; watch it anew"));
    list_add(stages, replacing_stage(arena, DOC(arena, "$mergeObjects", "[", "$$ROOT", "{", "ns",
                                                "{", "db", "$ns.db", "coll", "{", "$literal",
                                                BCON_UTF8(call->target.name), "}", "}", "}", "]")));
    list_add(stages,
             DOC(arena, "$match", "{", "documentKey", "{", "$exists", BCON_BOOL(true), "}", "}"));
}

/* ---- The options ---- */

/* The server looks a document up under the name in its event, which a switch has since fenced. */
static bool lookup_would_fail(call_t *call, const bson_t *given, token_facts_t token)
{
    const char *full_document = doc_string(given, "fullDocument");
    const bson_value_t time = doc_value(given, "startAtOperationTime");
    const int64_t start =
        time.value_type == BSON_TYPE_TIMESTAMP ? time.value.v_timestamp.timestamp : token.seconds;
    return full_document && strcmp(full_document, "updateLookup") == 0 && start > 0 &&
           start <= catalog_record(call)->switched_at / 1000;
}

static const bson_t *adapt_options(call_t *call, const bson_t *given)
{
    arena_t *arena = &call->arena;
    const char *name = doc_has(given, "startAfter") ? "startAfter" : "resumeAfter";
    const token_facts_t token = quirk_read_token(doc_child(arena, given, name));
    const bson_t *options = given;
    /* The server fails a stream that hides the event of its token. Such an event has its time to
     * itself. */
    if (token.is_of_whole_collection && !doc_has(given, "startAtOperationTime")) {
        bson_t *by_time = doc_except(arena, options, NAMES(name));
        BSON_APPEND_TIMESTAMP(by_time, "startAtOperationTime", token.seconds, token.increment + 1);
        options = by_time;
    }
    if (call->catalog && lookup_would_fail(call, given, token) &&
        doc_flag(catalog_record(call)->schema.options, "changeStreamPreAndPostImages.enabled")) {
        bson_t *by_image = doc_except(arena, options, NAMES("fullDocument"));
        BSON_APPEND_UTF8(by_image, "fullDocument", "required");
        options = by_image;
    }
    return options;
}

static status_t append_for_collection(call_t *call, const change_stream_t *stream, list_t *stages)
{
    TRY(catalog_refresh(call));
    const table_t *table = catalog_plan_input(call).opened;
    if (!table_is_log(table)) {
        append_for_query_table(call, table, stages);
        return STATUS_OK;
    }
    const layout_t *configured = call->target.state->configured;
    event_rules_t rules = event_rules_new(&call->arena);
    event_rules_add_configured(&rules, call_logical(call), configured);
    add_record(&rules, catalog_record(call), configured);
    append_stages(&rules, call_logical(call), stream->options, stages);

    return STATUS_OK;
}

status_t change_stream_plan(call_t *call, change_stream_t *stream)
{
    list_t stages = list_new(&call->arena);
    if (call->target.state) {
        TRY(append_for_collection(call, stream, &stages));
    } else {
        event_rules_t rules = event_rules_new(&call->arena);
        TRY(read_rules_of_all(call, &rules));
        append_stages(&rules, NULL, stream->options, &stages);
    }
    list_add_all(&stages, stream->stages);
    *stream = (change_stream_t){adapt_options(call, stream->options), stages.doc};
    return STATUS_OK;
}
