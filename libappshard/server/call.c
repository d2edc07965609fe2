#include "server/call.h"

#include "base/invariant.h"

static void destroy_read_prefs(void *prefs)
{
    mongoc_read_prefs_destroy(prefs);
}

static void destroy_read_concern(void *concern)
{
    mongoc_read_concern_destroy(concern);
}

static void destroy_write_concern(void *concern)
{
    mongoc_write_concern_destroy(concern);
}

static void own_read_settings(call_t *call, mongoc_read_prefs_t *prefs,
                              mongoc_read_concern_t *concern)
{
    call->concerns.read_prefs = arena_own(&call->call_arena, prefs, destroy_read_prefs);
    call->concerns.read_concern = arena_own(&call->call_arena, concern, destroy_read_concern);
}

const mongoc_write_concern_t *call_own_write_concern(call_t *call, mongoc_write_concern_t *concern)
{
    return arena_own(&call->call_arena, concern, destroy_write_concern);
}

void call_start(call_t *call, const target_t *target, call_kind_t kind, concerns_t concerns)
{
    *call = (call_t){.target = *target, .kind = kind, .concerns = concerns};
    if (kind != CALL_READ) {
        mongoc_read_concern_t *local = mongoc_read_concern_new();
        mongoc_read_concern_set_level(local, MONGOC_READ_CONCERN_LEVEL_LOCAL);
        own_read_settings(call, mongoc_read_prefs_new(MONGOC_READ_PRIMARY), local);
    }
}

void call_start_nested(call_t *call, call_t *outer, const target_t *target, call_kind_t kind)
{
    call_start(call, target, kind, outer->concerns);
    call->outer = outer;
    call->session = outer->session;
    call->server_id = outer->server_id;
    call->in_callers_transaction = outer->in_callers_transaction;
}

void call_finish(call_t *call)
{
    INVARIANT(!call->own_transaction);
    arena_free(&call->arena);
    arena_free(&call->call_arena);
    arena_free(&call->failures);
}

static bool are_defaults(const mongoc_read_prefs_t *prefs, const mongoc_read_concern_t *concern)
{
    const bool reads_primary =
        !prefs || (mongoc_read_prefs_get_mode(prefs) == MONGOC_READ_PRIMARY &&
                   mongoc_read_prefs_is_valid(prefs));
    return reads_primary && (!concern || mongoc_read_concern_is_default(concern));
}

static bool reads_as_client(const call_t *call)
{
    const mongoc_client_t *client = call->target.client;
    return are_defaults(call->concerns.read_prefs, call->concerns.read_concern) &&
           are_defaults(mongoc_client_get_read_prefs(client),
                        mongoc_client_get_read_concern(client));
}

void call_detach(call_t *call, bool may_write)
{
    target_t *target = &call->target;
    target->database = arena_strndup(&call->call_arena, target->database, strlen(target->database));
    target->name = arena_strndup(&call->call_arena, target->name, strlen(target->name));
    /* Most finds use the defaults, and are spared the three copies. */
    if (!may_write && reads_as_client(call)) {
        call->concerns = (concerns_t){0};
        return;
    }
    const concerns_t borrowed = call->concerns;
    own_read_settings(call, mongoc_read_prefs_copy(borrowed.read_prefs),
                      mongoc_read_concern_copy(borrowed.read_concern));
    call->concerns.write_concern =
        call_own_write_concern(call, mongoc_write_concern_copy(borrowed.write_concern));
}

call_t *call_root(call_t *call)
{
    while (call->outer) {
        call = call->outer;
    }
    return call;
}

bool call_in_transaction(const call_t *call)
{
    return call->in_callers_transaction || call->own_transaction;
}

bool call_needs_primary(const call_t *call)
{
    const mongoc_read_prefs_t *prefs = call->concerns.read_prefs;
    return !prefs || mongoc_read_prefs_get_mode(prefs) == MONGOC_READ_PRIMARY;
}

const char *call_logical(const call_t *call)
{
    INVARIANT(call->target.logical);
    return call->target.logical;
}

const char *call_namespace(call_t *call, const char *name)
{
    return arena_printf(&call->arena, "%s.%s", call->target.database, name);
}

const char *call_logical_namespace(call_t *call)
{
    return call_namespace(call, call_logical(call));
}

void call_note_concern_error(call_t *call, const bson_t *error, const bson_t *reply)
{
    call_t *root = call_root(call);
    if (error && !root->concern_error.error) {
        root->concern_error.error = arena_copy(&root->call_arena, error);
        root->concern_error.labels = doc_only(&root->call_arena, reply, NAMES("errorLabels"));
    }
}

void call_note_times(call_t *call, const bson_t *reply, bool is_of_write)
{
    reply_times_t *times = &call_root(call)->times;
    if (!times->fields || (times->is_of_write && !is_of_write) ||
        !doc_has(reply, "operationTime")) {
        return;
    }
    bson_reinit(times->fields);
    doc_append_only(times->fields, reply, NAMES("$clusterTime", "operationTime"));
    times->is_of_write = is_of_write;
}
