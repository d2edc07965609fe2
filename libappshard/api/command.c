#include "api/command.h"

#include "api/collection.h"
#include "api/command_read.h"
#include "api/command_write.h"
#include "api/preload_support.h"
#include "api/reply.h"
#include "base/path.h"
#include "catalog/catalog.h"
#include "catalog/restart.h"
#include "config/lookup.h"
#include "ddl/collection.h"
#include "ddl/indexes.h"
#include "ddl/listing.h"
#include "ddl/rename.h"
#include "ddl/stats.h"
#include "read/subpipeline.h"
#include "server/commands.h"

typedef bool (*handler_t)(call_t *call, const bson_t *command, const bson_t **reply);

static const struct {
    const char *name;
    handler_t run;
} HANDLERS[] = {
    {"find", command_find},
    {"aggregate", command_find},
    {"count", command_count_distinct},
    {"distinct", command_count_distinct},
    {"getMore", command_follow_cursor},
    {"killCursors", command_follow_cursor},
    {"explain", command_explain},
    {"insert", command_write},
    {"update", command_write},
    {"delete", command_write},
    {"findAndModify", command_find_and_modify},
    {"findandmodify", command_find_and_modify},
    {"createIndexes", indexes_create},
    {"dropIndexes", indexes_drop},
    {"deleteIndexes", indexes_drop},
    {"listIndexes", indexes_list},
    {"create", ddl_create},
    {"collMod", ddl_modify},
    {"drop", ddl_drop},
    {"collStats", stats_collect},
    {"collstats", stats_collect},
    {"validate", stats_validate},
};

/* These start with the name of a user or a role, which may also be a collection's. */
static bool starts_with_other_name(const char *command)
{
    return strstr(command, "User") || strstr(command, "Role") ||
           name_in(command,
                   NAMES("usersInfo", "rolesInfo", "getLog", "configureFailPoint", "getParameter"));
}

static const char *collection_named(const bson_t *body)
{
    const char *name = doc_first_key(body);
    if (strcmp(name, "getMore") == 0) {
        return doc_string(body, "collection");
    }
    bson_iter_t first = doc_iter(body);
    if (!bson_iter_next(&first)) {
        return NULL;
    }
    if (strcmp(name, "explain") == 0) {
        first = iter_children(&first);
        return bson_iter_next(&first) ? iter_string(&first) : NULL;
    }
    return starts_with_other_name(name) ? NULL : iter_string(&first);
}

static bool namespace_is_listed(arena_t *arena, const appshard_t *shard, const char *namespace)
{
    const char *dot = namespace ? strchr(namespace, '.') : NULL;
    return dot && appshard_is_listed(shard, path_root(arena, namespace), dot + 1);
}

/* A logical collection that a command names elsewhere than as its own; NULL if there is none. */
static const char *other_reference(arena_t *arena, const appshard_t *shard, const char *database,
                                   const bson_t *body)
{
    static const char *const NAME_PATHS[] = {"viewOn",      "toCollection", "out",
                                             "out.replace", "out.merge",    "out.reduce"};
    const char *output_database = doc_string(body, "out.db");
    for (size_t i = 0; i < COUNT_OF(NAME_PATHS); i++) {
        const char *name = doc_string(body, NAME_PATHS[i]);
        if (name && appshard_is_listed(shard, output_database ? output_database : database, name)) {
            return name;
        }
    }
    const char *name = doc_first_key(body);
    if (name_in(name, NAMES("bulkWrite", "applyOps"))) {
        DOC_EACH (entry, doc_child(arena, body, doc_has(body, "nsInfo") ? "nsInfo" : name)) {
            const char *namespace = doc_string(iter_doc(arena, &entry), "ns");
            if (namespace_is_listed(arena, shard, namespace)) {
                return namespace;
            }
        }
    }
    const bool takes_namespace = strcmp(database, "admin") == 0 ||
                                 name_in(name, NAMES("dataSize", "datasize", "splitVector"));
    const char *first = takes_namespace ? collection_named(body) : NULL;
    if (namespace_is_listed(arena, shard, first)) {
        return first;
    }
    return takes_namespace && namespace_is_listed(arena, shard, doc_string(body, "to"))
               ? doc_string(body, "to")
               : NULL;
}

static bool has_layouts_in(const appshard_t *shard, const char *database)
{
    return config_owns(&shard->config, database, LAYOUTS_COLLECTION);
}

bool command_is_routed(const appshard_t *shard, const char *database, const bson_t *body)
{
    const char *collection = collection_named(body);
    if (collection && appshard_is_listed(shard, database, collection)) {
        return true;
    }
    if (strcmp(doc_first_key(body), "listCollections") == 0) {
        return has_layouts_in(shard, database);
    }
    arena_t arena = {0};
    const bson_t *pipeline = doc_child(
        &arena, body, doc_has(body, "explain.pipeline") ? "explain.pipeline" : "pipeline");
    const bool routed = other_reference(&arena, shard, database, body) ||
                        pipeline_names_logical(&shard->config, database, pipeline);
    arena_free(&arena);
    return routed;
}

static bool dispatch(call_t *call, const bson_t *body, const bson_t **reply)
{
    const char *name = doc_first_key(body);
    if (strcmp(name, "listCollections") == 0) {
        return listing_run(call, body, reply);
    }
    if (strcmp(name, "renameCollection") == 0 && strcmp(call->target.database, "admin") == 0 &&
        doc_string(body, name) && doc_string(body, "to")) {
        return rename_run(call, body, reply);
    }
    const char *other =
        other_reference(&call->arena, call->target.router, call->target.database, body);
    for (size_t i = 0; !other && i < COUNT_OF(HANDLERS); i++) {
        if (strcmp(HANDLERS[i].name, name) == 0 &&
            (call->target.state || name_in(name, NAMES("aggregate", "explain")))) {
            return HANDLERS[i].run(call, body, reply);
        }
    }
    return CALL_FAIL(
        call, APPSHARD_ERROR_REFUSED, "%s has no meaning over the many collections of %s; %s", name,
        other                ? other
        : call->target.state ? call->target.name
                             : "a logical collection in its pipeline",
        name_in(name, NAMES("mapReduce", "mapreduce", "create"))
            ? "use aggregate"
            : "send it for each physical collection, or use the collection's own calls");
}

static const bson_t *failure_reply(call_t *call)
{
    const failure_t *failure = &call->failure;
    const bool has_code =
        failure->error.domain == APPSHARD_ERROR_DOMAIN || call_server_code(call) != 0;
    if (doc_has(failure->reply, "ok") || !has_code) {
        return failure->reply;
    }
    bson_t *reply =
        DOC(&call->arena, "ok", BCON_DOUBLE(0), "errmsg", BCON_UTF8(failure->error.message), "code",
            BCON_INT32((int32_t)failure->error.code));
    doc_append_except(reply, failure->reply, NAMES("index", "errmsg", "code"));
    return reply;
}

static const bson_t *answer(call_t *call, const command_t *command)
{
    bson_t *body = doc_except(&call->arena, command->body, NAMES("$db"));
    doc_append_all(body, command->opts);
    const bson_t *reply = NULL;
    if (doc_has(body, "lsid") || doc_has(body, "txnNumber")) {
        (void)CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                        "a command with its own lsid cannot be spread over collections; use "
                        "mongoc_client_session_append()");
    } else if (call_check_config(call) && call_take_options(call, body)) {
        /* A write sees to the switch itself, for it may be partly done. */
        const bool repeatable =
            !name_in(doc_first_key(body), NAMES("insert", "update", "delete", "findAndModify",
                                                "findandmodify", "getMore"));
        const bson_t *for_server = options_for_server(&call->arena, body);
        while (!dispatch(call, for_server, &reply) && repeatable && switchover_retry_read(call)) {
        }
    }
    if (call_failed(call)) {
        /* A command's error is in the query domain where a write's is in the collection's. */
        uint32_t *domain = &call->failure.error.domain;
        *domain = *domain == MONGOC_ERROR_COLLECTION && call_server_code(call) != 0
                      ? MONGOC_ERROR_QUERY
                      : *domain;
        return failure_reply(call);
    }
    if (!call->concern_error) {
        return reply;
    }
    bson_t *with_error = doc_except(&call->arena, reply, NAMES("writeConcernError", "errorLabels"));
    BSON_APPEND_DOCUMENT(with_error, "writeConcernError", call->concern_error);
    doc_append_only(with_error, call->concern_labels, NAMES("errorLabels"));
    if (HAS_FLAG(command->mode, COMMAND_WRITES)) {
        fail_on_concern_error(call);
    }
    return with_error;
}

bool command_run(const command_t *command, bson_t *reply, bson_error_t *error)
{
    const char *collection = collection_named(command->body);
    target_t target = {command->shard, command->client, command->database, "", NULL, NULL};
    if (collection) {
        target = target_resolve(command->shard, command->client, command->database, collection);
    }
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    mongoc_read_concern_t *no_read_concern = mongoc_read_concern_new();
    mongoc_write_concern_t *no_write_concern = mongoc_write_concern_new();
    const concerns_t *given = &command->concerns;
    const concerns_t concerns = {
        given->read_prefs && !HAS_FLAG(command->mode, COMMAND_WRITES) ? given->read_prefs : primary,
        HAS_FLAG(command->mode, COMMAND_READS) ? given->read_concern : no_read_concern,
        HAS_FLAG(command->mode, COMMAND_WRITES) ? given->write_concern : no_write_concern,
    };
    call_t call;
    call_start(&call, &target, concerns);
    const bool ok = call_conclude(&call, answer(&call, command), reply, error);
    mongoc_write_concern_destroy(no_write_concern);
    mongoc_read_concern_destroy(no_read_concern);
    mongoc_read_prefs_destroy(primary);
    return ok;
}

bool appshard_preload_routes(const appshard_t *shard, const char *database, const bson_t *command)
{
    return command_is_routed(shard, database, command);
}
