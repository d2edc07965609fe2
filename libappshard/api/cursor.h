#ifndef APPSHARD_API_CURSOR_H
#define APPSHARD_API_CURSOR_H

#include "exec/call.h"
#include "plan/operation.h"

/* These copy all that they are given, so a cursor may outlive its collection. No I/O. */
appshard_cursor_t *cursor_for_read(const target_t *target, concerns_t concerns,
                                   const operation_t *op);
/* Its one document is the command's reply. */
appshard_cursor_t *cursor_for_command(const target_t *target, concerns_t concerns,
                                      const bson_t *command);
appshard_cursor_t *cursor_failed(const bson_error_t *error, const bson_t *reply);

#endif
