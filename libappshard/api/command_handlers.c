/* The table of the raw commands that the library runs. */
#include "api/command_handlers.h"

#include "api/command_cursor.h"
#include "api/command_explain.h"
#include "api/command_read.h"
#include "api/command_routing.h"
#include "api/command_write.h"
#include "catalog/router.h"
#include "ddl/drop.h"
#include "ddl/listing.h"
#include "ddl/rename.h"
#include "ddl/schema_change.h"
#include "ddl/stats.h"

/* The commands on one collection. A write restarts itself because it may be partly done, and a find
 * or a pipeline because it knows which other collections it has joined or written. */
static const command_handler_t HANDLERS[] = {
    {"find", command_find_or_aggregate, CALL_READ, RESTART_BY_HANDLER},
    {"aggregate", command_find_or_aggregate, CALL_READ, RESTART_BY_HANDLER},
    {"explain", command_explain, CALL_READ, RESTART_BY_HANDLER},
    {"count", command_count_or_distinct, CALL_READ, RESTART_WHOLE_COMMAND},
    {"distinct", command_count_or_distinct, CALL_READ, RESTART_WHOLE_COMMAND},
    {"getMore", command_get_more, CALL_READ, RESTART_NEVER},
    {"killCursors", command_kill_cursors, CALL_READ, RESTART_WHOLE_COMMAND},
    {"insert", command_write, CALL_WRITE, RESTART_BY_HANDLER},
    {"update", command_write, CALL_WRITE, RESTART_BY_HANDLER},
    {"delete", command_write, CALL_WRITE, RESTART_BY_HANDLER},
    {"findAndModify", command_find_and_modify, CALL_WRITE, RESTART_BY_HANDLER},
    {"findandmodify", command_find_and_modify, CALL_WRITE, RESTART_BY_HANDLER},
    {"createIndexes", schema_change_run, CALL_WRITE, RESTART_BY_HANDLER},
    {"dropIndexes", schema_change_run, CALL_WRITE, RESTART_BY_HANDLER},
    {"deleteIndexes", schema_change_run, CALL_WRITE, RESTART_BY_HANDLER},
    {"listIndexes", indexes_list, CALL_READ, RESTART_WHOLE_COMMAND},
    {"create", schema_change_run, CALL_WRITE, RESTART_BY_HANDLER},
    {"collMod", schema_change_run, CALL_WRITE, RESTART_BY_HANDLER},
    {"drop", ddl_drop, CALL_DROP, RESTART_WHOLE_COMMAND},
    {"collStats", stats_collect, CALL_READ, RESTART_WHOLE_COMMAND},
    {"collstats", stats_collect, CALL_READ, RESTART_WHOLE_COMMAND},
    {"validate", stats_validate, CALL_READ, RESTART_WHOLE_COMMAND},
};

static const command_handler_t LIST_COLLECTIONS = {"listCollections", listing_run, CALL_READ,
                                                   RESTART_WHOLE_COMMAND};
static const command_handler_t RENAME_COLLECTION = {"renameCollection", rename_run, CALL_WRITE,
                                                    RESTART_WHOLE_COMMAND};

/* Returns, for a message, the logical collection that made the command a routed one. */
static const char *routed_for(call_t *call, const bson_t *command)
{
    const target_t *target = &call->target;
    const char *other =
        command_other_reference(&call->arena, target->router, target->database, command);
    if (other) {
        return other;
    }
    return target->state ? target->name : "a logical collection in its pipeline";
}

static status_t refuse_command(call_t *call, const bson_t *command, const bson_t **reply)
{
    (void)reply;
    const char *name = doc_first_key(command);
    const char *advice =
        name_in(name, NAMES("mapReduce", "mapreduce", "create"))
            ? "use aggregate"
            : "send it for each physical collection, or use the collection's own calls";
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "%s has no meaning over the many collections of %s; %s", name,
                          routed_for(call, command), advice);
}

static const command_handler_t REFUSAL = {"", refuse_command, CALL_READ, RESTART_NEVER};

static status_t refuse_reserved(call_t *call, const bson_t *command, const bson_t **reply)
{
    (void)reply;
    const target_t *target = &call->target;
    return target_refuse_reserved(
        call, command_reserved_output(&call->arena, target->router, target->database, command));
}

static const command_handler_t RESERVED_REFUSAL = {"", refuse_reserved, CALL_READ, RESTART_NEVER};

static bool is_well_formed_rename(const target_t *target, const bson_t *command)
{
    return strcmp(doc_first_key(command), RENAME_COLLECTION.name) == 0 &&
           strcmp(target->database, "admin") == 0 && doc_string(command, RENAME_COLLECTION.name) &&
           doc_string(command, "to");
}

const command_handler_t *command_handler_for(arena_t *arena, const target_t *target,
                                             const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (strcmp(name, LIST_COLLECTIONS.name) == 0) {
        return &LIST_COLLECTIONS;
    }
    if (command_reserved_output(arena, target->router, target->database, command)) {
        return &RESERVED_REFUSAL;
    }
    if (is_well_formed_rename(target, command)) {
        return &RENAME_COLLECTION;
    }
    if (command_other_reference(arena, target->router, target->database, command)) {
        return &REFUSAL;
    }
    /* Only a pipeline can read a logical collection from a target that is not one. */
    if (!target->state && !name_in(name, NAMES("aggregate", "explain", "getMore", "killCursors"))) {
        return &REFUSAL;
    }
    for (size_t i = 0; i < COUNT_OF(HANDLERS); i++) {
        if (strcmp(HANDLERS[i].name, name) == 0) {
            return &HANDLERS[i];
        }
    }
    return &REFUSAL;
}
