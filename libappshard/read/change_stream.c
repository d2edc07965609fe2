#include "read/change_stream.h"

#include "catalog/cache.h"
#include "config/lookup.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/event_names.h"
#include "server/driver_quirks.h"

/* The field in which an event carries the result of event_rules_expression(). */
#define MEANING_FIELD "_appshard_meaning"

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

/* ---- What both kinds share ---- */

/* An event on a collection as a whole, such as a drop, would come once for each physical
 * collection. So only the changes of documents are kept from all partitions, and the rest from the
 * first. */
static const bson_t *changes_document(arena_t *arena)
{
    return DOC(arena, "operationType", "{", "$in", "[", "insert", "update", "replace", "delete",
               "]", "}");
}

/* After a reshard the documents are under other names, and the stream would go quiet without an
 * error. The reshard renames each partition, so the stream is made to fail at such an event. */
static void append_reshard_failure(arena_t *arena, const char *is_of_layout, list_t *stages)
{
    const bson_t *renamed_by_reshard =
        DOC(arena, "$and", "[", BCON_UTF8(is_of_layout), "{", "$regexMatch", "{", "input",
            "$to.coll", "regex", "_(old|g)[0-9]+(_|$)", "}", "}", "]");
    list_add(stages,
             quirk_failing_stage(arena, renamed_by_reshard,
                                 ERROR_PREFIX "the collection was resharded; watch it anew"));
    /* The server would move a later `$match` ahead, where it could discard that event. It moves
     * none across a `$replaceWith`. */
    list_add(stages, DOC(arena, "$replaceWith", "{", "$mergeObjects", "[", "$$ROOT", "]", "}"));
}

/* ---- One logical collection ---- */

/* Returns a stage that keeps the events which pass one of two filters, and `invalidate`. */
static const bson_t *match_either(arena_t *arena, const bson_t *one, const bson_t *other)
{
    return DOC(arena, "$match", "{", "$or", "[", BCON_DOCUMENT(one), BCON_DOCUMENT(other), "{",
               "operationType", "invalidate", "}", "]", "}");
}

/* Returns the expression for the target of a rename, without the suffix of the first partition. */
static const bson_t *logical_target(arena_t *arena, const char *suffix)
{
    const char *regex = arena_printf(arena, "^(.+)%s$", regex_escape(arena, suffix));
    return DOC(arena, "$let", "{", "vars", "{", "match", "{", "$regexFind", "{", "input",
               "$to.coll", "regex", BCON_UTF8(regex), "}", "}", "}", "in", "{", "$cond", "[",
               "$$match", "{", "db", "$to.db", "coll", "{", "$first", "$$match.captures", "}", "}",
               "$to", "]", "}", "}");
}

static status_t append_for_collection(call_t *call, change_stream_t *stream, list_t *stages)
{
    arena_t *arena = &call->arena;
    TRY(catalog_refresh(call));
    const table_t *table = catalog_plan_input(call).opened;
    if (!table_is_partitioned(table) && table->generation == 1) {
        stream->collection = call->target.name;
        return STATUS_OK;
    }
    const char *names = partition_names_regex(arena, call_logical(call), table);
    const char *first = catalog_partition_name(call, table, first_partition(table));
    const bson_t *of_first = DOC(arena, "ns.coll", BCON_UTF8(first));
    list_add(stages, match_either(arena, quirk_events_of_collections(arena, names), of_first));
    append_reshard_failure(arena, "$ns", stages);
    list_add(stages, match_either(arena, changes_document(arena), of_first));
    /* An `invalidate` event has no namespace, and must not be given one. */
    list_add(stages, DOC(arena, "$set", "{", "ns", "{", "$cond", "[", "$ns", "{", "db", "$ns.db",
                         "coll", "{", "$literal", BCON_UTF8(call->target.name), "}", "}",
                         "$$REMOVE", "]", "}", "}"));
    const bson_t *target = logical_target(arena, first + strlen(call_logical(call)));
    list_add(stages, DOC(arena, "$set", "{", "to", BCON_DOCUMENT(target), "}"));
    return STATUS_OK;
}

/* ---- A database or the deployment ---- */

static void add_tables(event_rules_t *rules, const record_t *record, const layout_t *configured,
                       const bson_t *tables)
{
    layout_t layout;
    if (tables && tables_decode(rules->arena, tables, configured, &layout)) {
        event_rules_add_stored(rules, record->logical, &layout, tables == record->tables);
    }
}

/* Only a reshard gives a collection other names than shard.ini does. */
static status_t add_resharded(call_t *call, const char *database, event_rules_t *rules)
{
    arena_t *arena = &call->arena;
    const bson_t *find =
        DOC(arena, "find", LAYOUTS_COLLECTION, "filter",
            BCON_DOCUMENT(record_resharded_filter(arena)), "batchSize", BCON_INT32(INT32_MAX));
    const bson_t *reply;
    TRY(run_internal_read(call, database, find, &reply));
    if (doc_int(reply, "cursor.id") != 0) {
        return status_refusal(
            call, APPSHARD_ERROR_LIMIT,
            "%s has too many resharded collections for one stream; watch each by itself", database);
    }
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        const record_t record = record_decode(arena, iter_doc(arena, &element));
        if (!record.logical) {
            continue;
        }
        const layout_t *configured =
            config_lookup(&call->target.router->config, database, record.logical).layout;
        if (!configured) {
            continue;
        }
        add_tables(rules, &record, configured, record.tables);
        add_tables(rules, &record, configured, record.reshard.to);
        VEC_EACH (i, record.earlier) {
            add_tables(rules, &record, configured, record.earlier.items[i]);
        }
    }
    return STATUS_OK;
}

static status_t read_rules(call_t *call, event_rules_t *rules)
{
    TRY(router_check_config(call));
    const config_t *config = &call->target.router->config;
    strings_t databases = {0};
    VEC_EACH (i, config->layouts) {
        const layout_t *layout = &config->layouts.items[i];
        if (watches(call->target.database, layout)) {
            event_rules_add_configured(rules, layout);
            strings_add_once(&call->arena, &databases, layout->database);
        }
    }
    VEC_EACH (i, databases) {
        TRY(add_resharded(call, databases.items[i], rules));
    }
    return STATUS_OK;
}

/* Returns the expression for the namespace at `path`, with its logical name if it has one. */
static const bson_t *logical_namespace(const event_rules_t *rules, const char *path,
                                       const bson_t *meaning)
{
    arena_t *arena = rules->arena;
    return DOC(arena, "$let", "{", "vars", "{", "meaning", BCON_DOCUMENT(meaning), "}", "in", "{",
               "$cond", "[", "$$meaning", "{", "db", BCON_UTF8(arena_printf(arena, "%s.db", path)),
               "coll", "$$meaning.name", "}", BCON_UTF8(path), "]", "}", "}");
}

static status_t append_for_database(call_t *call, list_t *stages)
{
    arena_t *arena = &call->arena;
    event_rules_t rules = event_rules_new(arena);
    TRY(read_rules(call, &rules));
    list_add(stages, DOC(arena, "$set", "{", MEANING_FIELD,
                         BCON_DOCUMENT(event_rules_expression(&rules, "$ns")), "}"));
    append_reshard_failure(arena, "$" MEANING_FIELD, stages);
    list_add(stages, DOC(arena, "$match", "{", MEANING_FIELD, "{", "$ne", BCON_BOOL(false), "}",
                         "$or", "[", "{", MEANING_FIELD ".is_first", "{", "$ne", BCON_BOOL(false),
                         "}", "}", BCON_DOCUMENT(changes_document(arena)), "]", "}"));
    const bson_t *of_source = DOC(arena, "$ifNull", "[", "$" MEANING_FIELD, BCON_NULL, "]");
    const bson_t *of_target = event_rules_expression(&rules, "$to");
    list_add(stages, DOC(arena, "$set", "{", "ns",
                         BCON_DOCUMENT(logical_namespace(&rules, "$ns", of_source)), "to",
                         BCON_DOCUMENT(logical_namespace(&rules, "$to", of_target)), MEANING_FIELD,
                         "$$REMOVE", "}"));
    return STATUS_OK;
}

status_t change_stream_plan(call_t *call, const bson_t *callers_stages, change_stream_t *stream)
{
    list_t stages = list_new(&call->arena);
    *stream = (change_stream_t){.collection = "", .stages = stages.doc};
    if (call->target.state) {
        TRY(append_for_collection(call, stream, &stages));
    } else {
        TRY(append_for_database(call, &stages));
    }
    list_add_all(&stages, callers_stages);
    return STATUS_OK;
}
