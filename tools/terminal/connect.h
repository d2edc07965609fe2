/* The connection of the command and the demo. */
#ifndef APPSHARD_TOOLS_CONNECT_H
#define APPSHARD_TOOLS_CONNECT_H

#include <appshard.h>

/* NULL on failure. No message ever repeats the URI, which may hold a password. */
mongoc_client_pool_t *connect_pool(const char *uri, const char *program, bson_error_t *error);
/* Sends the library's warnings and the driver's worst to standard error, and keeps the rest quiet.
 */
void log_to_standard_error(void);

#endif
