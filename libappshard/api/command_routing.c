/* Finds the logical collections that a raw command names. */
#include "api/command_routing.h"

#include "api/open_cursors.h"
#include "api/preload_support.h"
#include "base/path.h"
#include "catalog/router.h"
#include "config/lookup.h"
#include "read/change_stream.h"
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

static bool is_listed(const config_t *config, const char *database, const char *name)
{
    return config_lookup(config, database, name).layout != NULL;
}

/* A search of a command for a name that passes the test. */
typedef struct {
    arena_t *arena;
    const config_t *config;
    bool (*test)(const config_t *config, const char *database, const char *name);
} search_t;

/* These two return their last argument, which may be NULL, if it passes the test. Otherwise they
 * return NULL. */
static const char *test_name(const search_t *search, const char *database, const char *name)
{
    return name && search->test(search->config, database, name) ? name : NULL;
}

static const char *test_namespace(const search_t *search, const char *namespace)
{
    const char *dot = namespace ? strchr(namespace, '.') : NULL;
    if (!dot) {
        return NULL;
    }
    const char *database = path_root(search->arena, namespace);
    return test_name(search, database, dot + 1) ? namespace : NULL;
}

/* bulkWrite and applyOps each have an array of entries with a namespace. */
static const char *find_in_entries(const search_t *search, const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (!name_in(name, NAMES("bulkWrite", "applyOps"))) {
        return NULL;
    }
    const char *entries = doc_has(command, "nsInfo") ? "nsInfo" : name;
    DOC_EACH (entry, doc_child(search->arena, command, entries)) {
        const char *found =
            test_namespace(search, doc_string(iter_doc(search->arena, &entry), "ns"));
        if (found) {
            return found;
        }
    }
    return NULL;
}

/* Looks at what a clone, a mapReduce, a bulkWrite or an applyOps writes to. */
static const char *find_in_outputs(const search_t *search, const char *database,
                                   const bson_t *command)
{
    static const char *const PATHS[] = {"toCollection", "out", "out.replace", "out.merge",
                                        "out.reduce"};
    const char *output_database = doc_string(command, "out.db");
    if (output_database) {
        database = output_database;
    }
    for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
        const char *found = test_name(search, database, doc_string(command, PATHS[i]));
        if (found) {
            return found;
        }
    }
    return find_in_entries(search, command);
}

/* Looks at a command that takes a namespace where most take a name, and perhaps another in `to`. */
static const char *find_in_namespaces(const search_t *search, const bson_t *command)
{
    const char *first = test_namespace(search, command_collection(command));
    return first ? first : test_namespace(search, doc_string(command, "to"));
}

const char *command_other_reference(arena_t *arena, const appshard_t *router, const char *database,
                                    const bson_t *command)
{
    const search_t search = {arena, &router->config, is_listed};
    const char *reference = test_name(&search, database, doc_string(command, "viewOn"));
    if (!reference) {
        reference = find_in_outputs(&search, database, command);
    }
    const bool takes_namespace =
        strcmp(database, "admin") == 0 ||
        name_in(doc_first_key(command), NAMES("dataSize", "datasize", "splitVector"));
    if (!reference && takes_namespace) {
        reference = find_in_namespaces(&search, command);
    }
    return reference;
}

const char *command_reserved_output(arena_t *arena, const appshard_t *router, const char *database,
                                    const bson_t *command)
{
    const search_t search = {arena, &router->config, config_reserves};
    const char *name = doc_first_key(command);
    if (strcmp(name, "renameCollection") == 0) {
        return find_in_namespaces(&search, command);
    }
    if (name_in(name, NAMES("insert", "update", "delete", "findAndModify", "findandmodify",
                            "create", "drop", "createIndexes", "dropIndexes", "deleteIndexes",
                            "collMod", "convertToCapped"))) {
        return test_name(&search, database, command_collection(command));
    }
    return find_in_outputs(&search, database, command);
}

static bool database_has_layouts(const appshard_t *router, const char *database)
{
    return config_owns(&router->config, database, LAYOUTS_COLLECTION);
}

static bool command_names_open_cursor(const bson_t *command)
{
    bool names_any = open_cursors_has_own(doc_int(command, "getMore"));
    for (bson_iter_t id = iter_children_at(command, "cursors"); bson_iter_next(&id);) {
        names_any = names_any || open_cursors_has_own(bson_iter_as_int64(&id));
    }
    return names_any;
}

bool command_is_routed(const appshard_t *router, const char *database, const bson_t *command)
{
    const char *collection = command_collection(command);
    if (collection && is_listed(&router->config, database, collection)) {
        return true;
    }
    /* A pipeline on any collection may read a logical one, and then has a cursor of the library's.
     */
    if (name_in(doc_first_key(command), NAMES("getMore", "killCursors"))) {
        return command_names_open_cursor(command);
    }
    if (strcmp(doc_first_key(command), "listCollections") == 0) {
        return database_has_layouts(router, database);
    }
    arena_t arena = {0};
    const char *path = doc_has(command, "explain.pipeline") ? "explain.pipeline" : "pipeline";
    const bson_t *pipeline = doc_child(&arena, command, path);
    const bool watches_layouts = !collection && pipeline_is_change_stream(pipeline) &&
                                 change_stream_has_layouts(&router->config, database);
    const bool is_routed = watches_layouts ||
                           command_other_reference(&arena, router, database, command) ||
                           command_reserved_output(&arena, router, database, command) ||
                           pipeline_names_logical(&router->config, database, pipeline);
    arena_free(&arena);
    return is_routed;
}

bool appshard_preload_routes(const appshard_t *router, const char *database, const bson_t *command)
{
    return command_is_routed(router, database, command);
}
