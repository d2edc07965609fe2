/* Refuses the changes of indexes and options that the server would take, and a layout cannot. */
#ifndef APPSHARD_DDL_SCHEMA_CHECKS_H
#define APPSHARD_DDL_SCHEMA_CHECKS_H

#include "plan/schema.h"
#include "server/status.h"

MUST_CHECK status_t schema_check_command(call_t *call, const bson_t *command);
MUST_CHECK status_t schema_check_new_indexes(call_t *call, const schema_t *before,
                                             const schema_t *after);

#endif
