/* An update, a delete or a find-and-modify on a logical collection. */
#ifndef APPSHARD_EXEC_CHANGE_H
#define APPSHARD_EXEC_CHANGE_H

#include "exec/statement.h"

bool change_run(call_t *call, const operation_t *op, const bson_t *command_opts,
                change_result_t *result);

#endif
