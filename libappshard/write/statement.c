#include "write/statement.h"

#include "plan/update_effect.h"

static bson_t *statement_options(call_t *call, const statement_t *statement)
{
    bson_t *opts = doc_except(&call->arena, statement->op->opts,
                              statement->by_id ? NAMES("upsert", "hint", "sort") : NAMES("upsert"));
    if (statement->as_many) {
        opts = doc_except(&call->arena, opts, NAMES("multi", "limit"));
        if (statement->op->kind == OP_UPDATE) {
            BSON_APPEND_BOOL(opts, "multi", true);
        } else {
            BSON_APPEND_INT32(opts, "limit", 0);
        }
    }
    if (statement->upsert) {
        BSON_APPEND_BOOL(opts, "upsert", true);
    }
    return opts;
}

const bson_t *statement_entry(call_t *call, const statement_t *statement)
{
    bson_t *entry = DOC(&call->arena, "q", BCON_DOCUMENT(statement->filter));
    update_append(entry, "u", statement->op->body);
    bson_concat(entry, statement_options(call, statement));
    return entry;
}

bson_t *statement_command(call_t *call, const statement_t *statement, const bson_t *command_opts)
{
    arena_t *arena = &call->arena;
    const operation_t *op = statement->op;
    bson_t *command;
    if (op->kind == OP_FIND_AND_MODIFY) {
        command = DOC(arena, "findAndModify", BCON_UTF8(statement->destination.name), "query",
                      BCON_DOCUMENT(statement->filter));
        update_append(command, "update", op->body);
        bson_concat(command, statement_options(call, statement));
    } else {
        const bool updates = op->kind == OP_UPDATE;
        const bson_t *entry = statement_entry(call, statement);
        command = DOC(arena, updates ? "update" : "delete", BCON_UTF8(statement->destination.name),
                      updates ? "updates" : "deletes", "[", BCON_DOCUMENT(entry), "]");
    }
    doc_append_all(command, command_opts);
    return command;
}
