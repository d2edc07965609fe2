/* Spells an update, a delete or a find-and-modify of the caller's for one physical collection. */
#ifndef APPSHARD_WRITE_STATEMENT_H
#define APPSHARD_WRITE_STATEMENT_H

#include "catalog/destination.h"
#include "plan/operation.h"

typedef struct {
    const operation_t *op;
    destination_t destination;
    const bson_t *filter; /* It replaces the operation's own. */
    bool upsert;
    bool by_id; /* The filter names the documents, so the operation's hint and sort are left out. */
    bool as_many; /* The filter matches one document at most, and is sent as a write of many. */
} statement_t;

/* Returns an update or a delete as an entry of its command's `updates` or `deletes`. */
const bson_t *statement_entry(call_t *call, const statement_t *statement);
/* Returns the statement as a command of its own, without an expected UUID. */
bson_t *statement_command(call_t *call, const statement_t *statement, const bson_t *command_opts);

#endif
