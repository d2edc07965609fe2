/* One client's connection: it reads a message, has it answered, and writes the reply. */
#ifndef APPSHARD_SERVE_CONNECTION_H
#define APPSHARD_SERVE_CONNECTION_H

#include <stdbool.h>
#include <stdint.h>

/* Serves the socket until the client leaves or stalls, or its reading side is shut down. With a
 * `limit` that is not 0, it only tells the client that the front has that many connections. The
 * caller closes the socket. */
void connection_serve(int socket, int64_t limit);
/* Makes every connection end after its present call. TCP goes on delivering after a shutdown of the
 * reading side. */
void connections_stop(void);

#endif
