/* Finds the logical collections that a raw command names. */
#include "api/command_routing.h"

#include "api/preload_support.h"
#include "base/path.h"
#include "catalog/router.h"
#include "config/lookup.h"
#include "read/stage_reference.h"

/* The first value of these commands names a user, a role or a setting. Such a name may happen to be
 * a collection's too. */
static bool starts_with_other_name(const char *command_name)
{
    return strstr(command_name, "User") || strstr(command_name, "Role") ||
           name_in(command_name,
                   NAMES("usersInfo", "rolesInfo", "getLog", "configureFailPoint", "getParameter"));
}

static const char *first_string(bson_iter_t fields)
{
    return bson_iter_next(&fields) ? iter_string(&fields) : NULL;
}

const char *command_collection(const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (strcmp(name, "getMore") == 0) {
        return doc_string(command, "collection");
    }
    if (strcmp(name, "explain") == 0) {
        return first_string(iter_children_at(command, "explain"));
    }
    if (starts_with_other_name(name)) {
        return NULL;
    }
    return first_string(doc_iter(command));
}

static bool is_listed(const appshard_t *router, const char *database, const char *name)
{
    return name && config_lookup(&router->config, database, name).layout;
}

static bool namespace_is_listed(arena_t *arena, const appshard_t *router, const char *namespace)
{
    const char *dot = namespace ? strchr(namespace, '.') : NULL;
    return dot && is_listed(router, path_root(arena, namespace), dot + 1);
}

/* Looks at the source of a view, and at the output of a clone or of mapReduce. */
static const char *reference_by_name(const appshard_t *router, const char *database,
                                     const bson_t *command)
{
    static const char *const PATHS[] = {"viewOn",      "toCollection", "out",
                                        "out.replace", "out.merge",    "out.reduce"};
    const char *output_database = doc_string(command, "out.db");
    if (output_database) {
        database = output_database;
    }
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        const char *name = doc_string(command, PATHS[i]);
        if (is_listed(router, database, name)) {
            return name;
        }
    }
    return NULL;
}

/* bulkWrite and applyOps each have an array of entries with a namespace. */
static const char *reference_in_entries(arena_t *arena, const appshard_t *router,
                                        const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (!name_in(name, NAMES("bulkWrite", "applyOps"))) {
        return NULL;
    }
    const char *entries = doc_has(command, "nsInfo") ? "nsInfo" : name;
    DOC_EACH (entry, doc_child(arena, command, entries)) {
        const char *namespace = doc_string(iter_doc(arena, &entry), "ns");
        if (namespace_is_listed(arena, router, namespace)) {
            return namespace;
        }
    }
    return NULL;
}

/* The commands of "admin", and a few others, take a namespace where the rest take a name. */
static const char *reference_by_namespace(arena_t *arena, const appshard_t *router,
                                          const char *database, const bson_t *command)
{
    const bool takes_namespace =
        strcmp(database, "admin") == 0 ||
        name_in(doc_first_key(command), NAMES("dataSize", "datasize", "splitVector"));
    if (!takes_namespace) {
        return NULL;
    }
    const char *first = command_collection(command);
    if (namespace_is_listed(arena, router, first)) {
        return first;
    }
    const char *to = doc_string(command, "to");
    return namespace_is_listed(arena, router, to) ? to : NULL;
}

const char *command_other_reference(arena_t *arena, const appshard_t *router, const char *database,
                                    const bson_t *command)
{
    const char *reference = reference_by_name(router, database, command);
    if (!reference) {
        reference = reference_in_entries(arena, router, command);
    }
    if (!reference) {
        reference = reference_by_namespace(arena, router, database, command);
    }
    return reference;
}

static bool database_has_layouts(const appshard_t *router, const char *database)
{
    return config_owns(&router->config, database, LAYOUTS_COLLECTION);
}

bool command_is_routed(const appshard_t *router, const char *database, const bson_t *command)
{
    if (is_listed(router, database, command_collection(command))) {
        return true;
    }
    if (strcmp(doc_first_key(command), "listCollections") == 0) {
        return database_has_layouts(router, database);
    }
    arena_t arena = {0};
    const char *path = doc_has(command, "explain.pipeline") ? "explain.pipeline" : "pipeline";
    const bson_t *pipeline = doc_child(&arena, command, path);
    const bool is_routed = command_other_reference(&arena, router, database, command) ||
                           pipeline_names_logical(&router->config, database, pipeline);
    arena_free(&arena);
    return is_routed;
}

bool appshard_preload_routes(const appshard_t *router, const char *database, const bson_t *command)
{
    return command_is_routed(router, database, command);
}
