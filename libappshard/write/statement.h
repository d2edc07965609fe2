/* One update, delete or find-and-modify of the caller's, sent to one physical collection. */
#ifndef APPSHARD_WRITE_STATEMENT_H
#define APPSHARD_WRITE_STATEMENT_H

#include "catalog/destination.h"
#include "plan/operation.h"
#include "write/send.h"

typedef struct {
    int64_t matched; /* For a delete, these were removed. */
    int64_t modified;
    bson_value_t upserted_id; /* It has no type unless a document was upserted. */
    const bson_t *reply;      /* The reply of a find-and-modify. */
    /* An update of many was killed midway, and the server did not tell what it had changed. */
    bool is_incomplete;
    bool is_rejected; /* The failure is the statement's own, whatever switch came before it. */
} statement_result_t;

/* Adds up the counts, and takes the upserted id, the reply and `is_incomplete` from `part`. */
void statement_result_add(statement_result_t *total, const statement_result_t *part);

typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const char *collection;
    const bson_t *filter; /* It replaces the operation's own. */
    bool upsert;
    bool by_id; /* The filter names the documents, so the operation's hint and sort are left out. */
    bool as_many; /* The filter matches one document at most, and is sent as a write of many. */
    /* Where this is set, the statement fails unless the collection still has its UUID. */
    const destination_t *expected;
} statement_t;

/* Adds what the statement did to the result. */
MUST_CHECK status_t statement_send(call_t *call, const statement_t *statement,
                                   statement_result_t *result);
send_kind_t statement_kind(const operation_t *op);
/* Returns an update or a delete as an entry of its command's `updates` or `deletes`. */
const bson_t *statement_entry(call_t *call, const statement_t *statement);
/* Returns the statement as a raw command, without an expected UUID. */
bson_t *statement_command(call_t *call, const statement_t *statement);

#endif
