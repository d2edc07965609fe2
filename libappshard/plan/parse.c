/* Takes a CRUD command apart, and checks the types of the parts that routing relies on. */
#include "plan/parse.h"

#include "base/doc.h"
#include "plan/update_effect.h"

/* An optional filter that is absent or null is an empty one. */
static bool read_filter(arena_t *arena, const bson_t *source, const char *key, bool required,
                        const bson_t **filter)
{
    const bson_type_t type = doc_value(source, key).value_type;
    if (type == BSON_TYPE_DOCUMENT) {
        *filter = doc_child(arena, source, key);
        return true;
    }
    *filter = arena_doc(arena);
    return !required && (type == BSON_TYPE_EOD || type == BSON_TYPE_NULL);
}

/* A command marks a pipeline by its BSON type, but a bson_t has no type, so later code tells the
 * form from the content. The two must therefore agree. An empty pipeline would look like an empty
 * replacement, so it gets a stage that changes nothing. */
static bool read_update(arena_t *arena, const bson_t *source, const char *key,
                        const bson_t **update)
{
    const bool is_array = doc_value(source, key).value_type == BSON_TYPE_ARRAY;
    *update = doc_child(arena, source, key);
    if (is_array && doc_is_empty(*update)) {
        *update = DOC(arena, "0", "{", "$replaceWith", "$$ROOT", "}");
    }
    return *update && is_array == (update_form(*update) == UPDATE_PIPELINE);
}

static bool is_flag_or_absent(const bson_t *doc, const char *key)
{
    const bson_type_t type = doc_value(doc, key).value_type;
    return type == BSON_TYPE_EOD || type == BSON_TYPE_BOOL;
}

static bool read_update_statement(arena_t *arena, const bson_t *statement, operation_t *op)
{
    op->opts = doc_except(arena, statement, NAMES("q", "u"));
    if (!read_filter(arena, statement, "q", true, &op->filter)) {
        return false;
    }
    if (!read_update(arena, statement, "u", &op->body)) {
        return false;
    }
    return is_flag_or_absent(statement, "multi") && is_flag_or_absent(statement, "upsert");
}

static bool read_delete_statement(arena_t *arena, const bson_t *statement, operation_t *op)
{
    op->opts = doc_except(arena, statement, NAMES("q"));
    if (!read_filter(arena, statement, "q", true, &op->filter)) {
        return false;
    }
    bson_iter_t field;
    if (!doc_find(statement, "limit", &field) || !BSON_ITER_HOLDS_NUMBER(&field)) {
        return false;
    }
    const int64_t limit = doc_int(statement, "limit");
    const bson_t *unknown = doc_except(arena, op->opts, NAMES("limit", "collation", "hint"));
    return (limit == 0 || limit == 1) && bson_empty(unknown);
}

static bool read_statement(arena_t *arena, const bson_iter_t *element, operation_t *op)
{
    if (!BSON_ITER_HOLDS_DOCUMENT(element)) {
        return false;
    }
    const bson_t *statement = iter_doc(arena, element);
    if (op->kind == OP_UPDATE) {
        return read_update_statement(arena, statement, op);
    }
    if (op->kind == OP_DELETE) {
        return read_delete_statement(arena, statement, op);
    }
    op->body = statement;
    return true;
}

static bool read_batch(arena_t *arena, const bson_t *command, operation_kind_t kind,
                       const char *field, parsed_command_t *parsed)
{
    parsed->opts =
        doc_except(arena, command, NAMES(doc_first_key(command), field, "ordered", "readConcern"));
    parsed->ordered = doc_is_ordered(command);
    if (doc_value(command, field).value_type != BSON_TYPE_ARRAY ||
        !is_flag_or_absent(command, "ordered")) {
        return false;
    }
    DOC_EACH (element, doc_child(arena, command, field)) {
        operation_t op = {.kind = kind};
        if (!read_statement(arena, &element, &op)) {
            return false;
        }
        VEC_PUSH(arena, parsed->ops, op);
    }
    return parsed->ops.count > 0;
}

static bool read_find_and_modify(arena_t *arena, const bson_t *command, operation_t *op)
{
    const char *name = doc_first_key(command);
    *op = (operation_t){
        .kind = OP_FIND_AND_MODIFY,
        .opts = doc_except(arena, command, NAMES(name, "query", "update", "readConcern"))};
    if (!read_filter(arena, command, "query", false, &op->filter)) {
        return false;
    }
    if (doc_flag(command, "remove")) {
        return !doc_has(command, "update") && !doc_flag(command, "upsert");
    }
    return read_update(arena, command, "update", &op->body);
}

static bool read_query(arena_t *arena, const bson_t *command, operation_kind_t kind,
                       const char *filter_key, operation_t *op)
{
    *op = (operation_t){.kind = kind,
                        .opts =
                            doc_except(arena, command, NAMES(doc_first_key(command), filter_key))};
    return read_filter(arena, command, filter_key, false, &op->filter);
}

static bool read_single(arena_t *arena, const bson_t *command, operation_t *op)
{
    const char *name = doc_first_key(command);
    if (strcmp(name, "find") == 0) {
        return read_query(arena, command, OP_FIND, "filter", op);
    }
    if (strcmp(name, "count") == 0) {
        return read_query(arena, command, OP_COUNT, "query", op);
    }
    if (strcmp(name, "distinct") == 0) {
        return read_query(arena, command, OP_DISTINCT, "query", op);
    }
    if (strcmp(name, "aggregate") == 0) {
        *op = (operation_t){.kind = OP_AGGREGATE,
                            .body = doc_child(arena, command, "pipeline"),
                            .opts = doc_except(arena, command, NAMES(name, "pipeline"))};
        return doc_value(command, "pipeline").value_type == BSON_TYPE_ARRAY;
    }
    if (name_in(name, NAMES("findAndModify", "findandmodify"))) {
        return read_find_and_modify(arena, command, op);
    }
    return false;
}

bool command_parse(arena_t *arena, const bson_t *command, parsed_command_t *parsed)
{
    const char *name = doc_first_key(command);
    *parsed = (parsed_command_t){.ordered = true};
    if (strcmp(name, "insert") == 0) {
        return read_batch(arena, command, OP_INSERT, "documents", parsed);
    }
    if (strcmp(name, "update") == 0) {
        return read_batch(arena, command, OP_UPDATE, "updates", parsed);
    }
    if (strcmp(name, "delete") == 0) {
        return read_batch(arena, command, OP_DELETE, "deletes", parsed);
    }
    operation_t op;
    if (!read_single(arena, command, &op)) {
        return false;
    }
    VEC_PUSH(arena, parsed->ops, op);
    return true;
}
