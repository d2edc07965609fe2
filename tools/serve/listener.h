/* Listens on a unix socket or a loopback port, and gives each connection a thread. */
#ifndef APPSHARD_SERVE_LISTENER_H
#define APPSHARD_SERVE_LISTENER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int socket;
    char *path; /* The absolute path of the unix socket, or NULL on a port. */
    uint16_t port;
} listener_t;

/* These return false with errno set. A socket that a killed front has left is replaced. */
bool listener_open_socket(const char *path, listener_t *listener);
bool listener_open_port(uint16_t port, listener_t *listener);

/* Raises the limit on open files as far as it goes, and returns how many connections that allows.
 */
int64_t listener_plan_connections(void);
/* Takes a connection that is waiting. */
void listener_accept(const listener_t *listener, int64_t most);
/* Stops listening, ends the connections that are at rest, and waits for the calls of the others. */
void listener_close(listener_t *listener);

#endif
