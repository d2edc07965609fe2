/* The servers that a history runs on, and the connections with which the test controls them. */
#ifndef TESTS_CONCURRENT_DEPLOYMENT_H
#define TESTS_CONCURRENT_DEPLOYMENT_H

#include <mongoc/mongoc.h>

enum { MAX_NODES = 8 };

typedef struct {
    const char *uri;
    char name[32];
    bool has_transactions;
    bool has_secondaries;
    bool is_cluster;
    mongoc_client_t *client;
    mongoc_client_t *nodes[MAX_NODES]; /* A direct connection to each host of the URI. */
    size_t node_count;
} deployment_t;

/* Borrows the URI. */
deployment_t deployment_open(const char *uri);
void deployment_close(deployment_t *deployment);

/* A new client under that application name, which the caller destroys. It spreads its commands over
 * all suitable hosts, and waits for a server whose connection has broken. */
mongoc_client_t *deployment_connect(const deployment_t *deployment, const char *application);

/* Sends a command around the library, and ends the process if it fails. The reply lasts until
 * json_release(). */
const bson_t *must_run(mongoc_client_t *client, const char *database, const bson_t *command);

#endif
