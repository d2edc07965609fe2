#include "admin/readers.h"

#include "server/commands.h"

#define DUMP_NAME "mongodump"

/* A mongos tells either its own operations or those of the shards. */
static const bson_t *listing_command(const readers_t *readers, bool of_mongos)
{
    arena_t *arena = &readers->call->arena;
    const char *database = readers->call->target.database;
    const bson_t *in_database =
        DOC(arena, "ns", "{", "$gte", BCON_UTF8(arena_printf(arena, "%s.", database)), "$lt",
            BCON_UTF8(arena_printf(arena, "%s/", database)), "}", "cursor.tailable", "{", "$ne",
            BCON_BOOL(true), "}");
    return DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$currentOp", "{",
               "allUsers", BCON_BOOL(!readers->sees_only_own), "idleCursors", BCON_BOOL(true),
               "idleConnections", BCON_BOOL(true), "idleSessions", BCON_BOOL(false), "localOps",
               BCON_BOOL(of_mongos), "}", "}", "{", "$match", "{", "$or", "[",
               BCON_DOCUMENT(in_database), "{", "appName", DUMP_NAME, "}", "]", "}", "}", "{",
               "$project", "{", "ns", BCON_INT32(1), "op", BCON_INT32(1), "opid", BCON_INT32(1),
               "appName", BCON_INT32(1), "cursor", "$cursor.cursorId", "command", "{", "$ifNull",
               "[", "$cursor.originatingCommand", "$command", "]", "}", "}", "}", "]", "cursor",
               "{", "batchSize", BCON_INT32(INT32_MAX), "}");
}

/* A member that is down has no readers, and a lack of rights must not keep data for ever. So no
 * failure here stops a purge. */
static void list_on_server(readers_t *readers, uint32_t server_id, bool of_mongos,
                           docs_t *operations)
{
    call_t *call = readers->call;
    const bson_t *reply;
    const status_t status =
        run_internal_read_on(call, server_id, "admin", listing_command(readers, of_mongos), &reply);
    if (status_is(status, FAILURE_UNAUTHORIZED) && !readers->sees_only_own) {
        readers->sees_only_own = true;
        status_ignore(run_internal_read_on(call, server_id, "admin",
                                           listing_command(readers, of_mongos), &reply));
    }
    docs_add_array(&call->arena, operations, doc_child(&call->arena, reply, "cursor.firstBatch"));
}

static docs_t list_operations(readers_t *readers)
{
    size_t count;
    mongoc_server_description_t **servers =
        mongoc_client_get_server_descriptions(readers->call->target.client, &count);
    docs_t operations = {0};
    for (size_t i = 0; i < count; i++) {
        const char *type = mongoc_server_description_type(servers[i]);
        const uint32_t id = mongoc_server_description_id(servers[i]);
        if (name_in(type,
                    NAMES("Standalone", "RSPrimary", "RSSecondary", "Mongos", "LoadBalancer"))) {
            list_on_server(readers, id, false, &operations);
        }
        if (strcmp(type, "Mongos") == 0) {
            list_on_server(readers, id, true, &operations);
        }
    }
    mongoc_server_descriptions_destroy_all(servers, count);
    return operations;
}

static bool names_logical(call_t *call, const bson_t *operation)
{
    const bson_t *command = doc_child(&call->arena, operation, "command");
    return (doc_has(command, "pipeline") || doc_has(command, "$truncated") ||
            !doc_has(operation, "cursor")) &&
           strstr(doc_text(&call->arena, operation), call_logical(call));
}

/* The first two looks tell which pipelines began before the collections left. */
static bool is_reader(readers_t *readers, const bson_t *operation, bool *is_opening)
{
    call_t *call = readers->call;
    const char *namespace = doc_string(operation, "ns");
    const char *dot = namespace ? strchr(namespace, '.') : NULL;
    if (dot && strings_contain(&readers->collections, dot + 1)) {
        return true;
    }
    const char *kind = doc_string(operation, "op");
    if ((kind && name_in(kind, NAMES("insert", "update", "remove", "none"))) ||
        !names_logical(call, operation)) {
        return false;
    }
    const bool has_cursor = doc_has(operation, "cursor");
    const char *id = doc_text(
        &call->arena, doc_only(&call->arena, operation, NAMES(has_cursor ? "cursor" : "opid")));
    if ((readers->looks < 2 || (has_cursor && readers->has_opening_call)) &&
        !strings_contain(&readers->earlier, id)) {
        VEC_PUSH(&call->call_arena, readers->earlier, arena_printf(&call->call_arena, "%s", id));
    }
    const bool is_earlier = strings_contain(&readers->earlier, id);
    *is_opening |= is_earlier && !has_cursor;
    return is_earlier;
}

void readers_look(readers_t *readers)
{
    call_t *call = readers->call;
    const arena_t mark = call->arena;
    const docs_t operations = list_operations(readers);
    bool is_opening = false;
    readers->has_any = readers->has_dump = false;
    VEC_EACH (i, operations) {
        const char *program = doc_string(operations.items[i], "appName");
        readers->has_dump |= program && strcmp(program, DUMP_NAME) == 0;
        readers->has_any |=
            is_reader(readers, operations.items[i], &is_opening) || readers->has_dump;
    }
    readers->has_opening_call = is_opening;
    readers->looks++;
    arena_rewind(&call->arena, &mark);
}
