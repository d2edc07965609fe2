#include "plan/parse.h"

#include "base/doc.h"
#include "plan/update_effect.h"

static bool read_filter(arena_t *arena, const bson_t *source, const char *key, bool required,
                        const bson_t **filter)
{
    const bson_type_t type = doc_value(source, key).value_type;
    *filter = type == BSON_TYPE_DOCUMENT ? doc_child(arena, source, key) : arena_doc(arena);
    return type == BSON_TYPE_DOCUMENT ||
           (!required && (type == BSON_TYPE_EOD || type == BSON_TYPE_NULL));
}

/* From here on an update's form is told from its content, so the two must agree. */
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

static bool read_statement(arena_t *arena, const bson_iter_t *element, operation_t *op)
{
    const bson_t *statement = BSON_ITER_HOLDS_DOCUMENT(element) ? iter_doc(arena, element) : NULL;
    if (op->kind == OP_INSERT) {
        op->body = statement;
        return statement != NULL;
    }
    op->opts = doc_except(arena, statement, op->kind == OP_UPDATE ? NAMES("q", "u") : NAMES("q"));
    if (!read_filter(arena, statement, "q", true, &op->filter)) {
        return false;
    }
    if (op->kind == OP_UPDATE) {
        return read_update(arena, statement, "u", &op->body) &&
               is_flag_or_absent(statement, "multi") && is_flag_or_absent(statement, "upsert");
    }
    bson_iter_t limit;
    return doc_find(statement, "limit", &limit) && BSON_ITER_HOLDS_NUMBER(&limit) &&
           (doc_int(statement, "limit") == 0 || doc_int(statement, "limit") == 1) &&
           bson_empty(doc_except(arena, op->opts, NAMES("limit", "collation", "hint")));
}

static bool read_batch(arena_t *arena, const bson_t *command, operation_kind_t kind,
                       const char *field, parsed_command_t *parsed)
{
    parsed->opts =
        doc_except(arena, command, NAMES(doc_first_key(command), field, "ordered", "readConcern"));
    parsed->ordered = !doc_has(command, "ordered") || doc_flag(command, "ordered");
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

static bool read_single(arena_t *arena, const bson_t *command, operation_t *op)
{
    const char *name = doc_first_key(command);
    if (strcmp(name, "aggregate") == 0) {
        *op = (operation_t){OP_AGGREGATE, NULL, doc_child(arena, command, "pipeline"),
                            doc_except(arena, command, NAMES(name, "pipeline"))};
        return doc_value(command, "pipeline").value_type == BSON_TYPE_ARRAY;
    }
    if (name_in(name, NAMES("findAndModify", "findandmodify"))) {
        *op = (operation_t){
            .kind = OP_FIND_AND_MODIFY,
            .opts = doc_except(arena, command, NAMES(name, "query", "update", "readConcern"))};
        return read_filter(arena, command, "query", false, &op->filter) &&
               doc_has(command, "update") != doc_flag(command, "remove") &&
               (doc_flag(command, "remove") ? !doc_flag(command, "upsert")
                                            : read_update(arena, command, "update", &op->body));
    }
    const bool finds = strcmp(name, "find") == 0;
    const char *filter = finds ? "filter" : "query";
    *op = (operation_t){.kind = strcmp(name, "count") == 0 ? OP_COUNT : OP_DISTINCT,
                        .opts = doc_except(arena, command, NAMES(name, filter))};
    op->kind = finds ? OP_FIND : op->kind;
    return name_in(name, NAMES("find", "count", "distinct")) &&
           read_filter(arena, command, filter, false, &op->filter);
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
