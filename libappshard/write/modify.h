/* An update, a delete or a find-and-modify on a logical collection. */
#ifndef APPSHARD_WRITE_MODIFY_H
#define APPSHARD_WRITE_MODIFY_H

#include "write/statement.h"

/* Adds what it did to the result, after a failure too. */
MUST_CHECK status_t modify_run(call_t *call, const operation_t *op, const bson_t *command_opts,
                               statement_result_t *result);

#endif
