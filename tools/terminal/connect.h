/* How the command and the demo connect, and what they show of the driver's log. */
#ifndef APPSHARD_TOOLS_CONNECT_H
#define APPSHARD_TOOLS_CONNECT_H

#include <appshard.h>

/* Makes a pool, which the caller destroys, without reaching the server yet. `program` is the
 * appname unless the URI has one. A URI that is NULL or invalid gives NULL with
 * APPSHARD_ERROR_CONFIG. No message repeats the URI, since it may hold a password. */
mongoc_client_pool_t *connect_pool(const char *uri, const char *program, bson_error_t *error);

/* The same, but its calls wait out an election, and none waits for a client of the pool. */
mongoc_client_pool_t *connect_service_pool(const char *uri, const char *program,
                                           bson_error_t *error);

/* Sends the library's log and the driver's errors to standard error, and drops the rest. */
void log_to_standard_error(void);

/* Removes the file in which the driver keeps this process's counters. */
void remove_driver_counters(void);
/* Ends the program while a pool may still have threads, which take half a second to stop. */
_Noreturn void exit_beside_driver(int code);

#endif
