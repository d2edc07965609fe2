/* Reduces the program's queries to the fields that each of them uses. */
#include "analysis/analysis.h"

#include "base/error.h"
#include "base/path.h"
#include "plan/condition.h"
#include "plan/filter.h"

#include <ctype.h>

bool path_is_plain(const char *path)
{
    for (const char *letter = path; *letter; letter++) {
        const unsigned char byte = (unsigned char)*letter;
        const bool is_inner_mark = letter != path && letter[1] && strchr(".-", byte);
        if (!isalnum(byte) && byte != '_' && byte < 0x80 && !is_inner_mark) {
            return false;
        }
    }
    return path[0] != '\0' && !strstr(path, "..");
}

/* The names are copied, because the query does not outlast the call. */
static void add_field(arena_t *arena, query_t *query, strings_t *fields, const char *path)
{
    const char *root = path_root(arena, arena_printf(arena, "%s", path));
    if (!path_is_plain(root)) {
        query->needs_document = true;
    } else if (strcmp(root, "_id") != 0) {
        strings_add_once(arena, fields, root);
    }
}

static void read_filter(arena_t *arena, arena_t *scratch, const bson_t *filter, query_t *query)
{
    const conjunction_t all = conjunction_of(scratch, filter, false);
    VEC_EACH (i, all.conditions) {
        const condition_t *condition = &all.conditions.items[i];
        if (condition_has_points(condition) && path_is_plain(condition->path)) {
            strings_add_once(arena, &query->equalities, arena_printf(arena, "%s", condition->path));
        }
    }
    strings_t fields = {0};
    if (!filter_add_fields(scratch, filter, &fields)) {
        query->needs_document = true;
    }
    VEC_EACH (i, fields) {
        add_field(arena, query, &query->matched, fields.items[i]);
    }
}

static void read_projection(arena_t *arena, const bson_t *projection, query_t *query)
{
    bool includes_any = false;
    DOC_EACH (field, projection) {
        const bool is_flag = iter_holds_flag(&field);
        if (is_flag && bson_iter_as_bool(&field)) {
            add_field(arena, query, &query->returned, bson_iter_key(&field));
            includes_any = true;
        } else if (!is_flag || !iter_is(&field, "_id")) {
            query->needs_document = true;
        }
    }
    query->needs_document |= !includes_any;
}

/* A find, a count, a write and a pipeline each have the filter in a place of their own. */
static const bson_t *filter_of(arena_t *arena, const bson_t *command)
{
    for (const char *const *name = NAMES("filter", "query", "q"); *name; name++) {
        if (doc_has(command, *name)) {
            return doc_child(arena, command, *name);
        }
    }
    size_t stages;
    if (doc_has(command, "pipeline")) {
        return pipeline_leading_match(arena, doc_child(arena, command, "pipeline"), &stages);
    }
    return doc_has_any(command, NAMES("find", "count", "distinct", "sort", "projection"))
               ? arena_doc(arena)
               : NULL;
}

static bool add_command(appshard_analysis_t *analysis, arena_t *scratch, const bson_t *command,
                        bson_error_t *error)
{
    arena_t *arena = &analysis->arena;
    const bson_t *filter = filter_of(scratch, command);
    if (!filter || doc_deeper_than(filter, MAX_FILTER_DEPTH)) {
        return FAIL(error, APPSHARD_ERROR_REFUSED,
                    "query %zu must be such as {\"filter\": {\"uid\": \"abc\"}, \"sort\": {\"ts\": "
                    "-1}, \"projection\": {\"ts\": 1}}",
                    analysis->queries.count + 1);
    }
    query_t query = {0};
    read_filter(arena, scratch, filter, &query);
    DOC_EACH (field, doc_child(scratch, command, "sort")) {
        add_field(arena, &query, &query.sorted, bson_iter_key(&field));
    }
    if (doc_string(command, "key")) {
        add_field(arena, &query, &query.returned, doc_string(command, "key"));
    } else if (!doc_has(command, "count")) {
        read_projection(arena, doc_child(scratch, command, "projection"), &query);
    }
    VEC_PUSH(arena, analysis->queries, query);
    return true;
}

bool queries_add(appshard_analysis_t *analysis, const bson_t *query, bson_error_t *error)
{
    arena_t scratch = {0};
    const bson_t *profiled = doc_child(&scratch, query, "command");
    const bool ok = add_command(analysis, &scratch, profiled ? profiled : query, error);
    arena_free(&scratch);
    return ok;
}

static size_t count_with_equality(const appshard_analysis_t *analysis, const char *path)
{
    size_t count = 0;
    VEC_EACH (i, analysis->queries) {
        count += strings_contain(&analysis->queries.items[i].equalities, path) ? 1 : 0;
    }
    return count;
}

strings_t queries_equalities(arena_t *arena, const appshard_analysis_t *analysis)
{
    strings_t paths = {0};
    VEC(size_t) counts = {0};
    VEC_EACH (q, analysis->queries) {
        const strings_t *equalities = &analysis->queries.items[q].equalities;
        VEC_EACH (e, *equalities) {
            const char *path = equalities->items[e];
            if (path_within(path, "_id") || strings_contain(&paths, path)) {
                continue;
            }
            const size_t count = count_with_equality(analysis, path);
            VEC_PUSH(arena, paths, path);
            VEC_PUSH(arena, counts, count);
            size_t place = paths.count - 1;
            for (; place > 0 && counts.items[place - 1] < count; place--) {
                paths.items[place] = paths.items[place - 1];
                counts.items[place] = counts.items[place - 1];
            }
            paths.items[place] = path;
            counts.items[place] = count;
        }
    }
    return paths;
}
