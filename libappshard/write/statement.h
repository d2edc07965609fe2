/* One update, delete or find-and-modify, sent to one physical collection. */
#ifndef APPSHARD_WRITE_STATEMENT_H
#define APPSHARD_WRITE_STATEMENT_H

#include "catalog/destination.h"
#include "plan/operation.h"

typedef struct {
    int64_t matched; /* or removed */
    int64_t modified;
    bson_value_t upserted_id;
    const bson_t *reply; /* a find-and-modify's */
    bool in_doubt;       /* an update of many was killed, and the server told nothing of its work */
} statement_result_t;

typedef struct {
    const operation_t *op;
    const bson_t *command_opts;
    const char *collection;
    const bson_t *filter;
    bool upsert;
    bool by_id; /* the documents are chosen already, so hint and sort have done their part */
    const destination_t *pin; /* if set, the statement fails unless that very collection is there */
} statement_t;

/* Adds what it did to the result. */
bool statement_send(call_t *call, const statement_t *statement, statement_result_t *result);
/* The statement as the server's own command. */
bson_t *statement_command(call_t *call, const statement_t *statement);

#endif
