/* What a server process has used since it started, by its own counters. */
#ifndef CLICKLOG_USAGE_H
#define CLICKLOG_USAGE_H

#include <appshard.h>

typedef struct {
    double cpu_seconds;   /* user and system, of all threads: checkpoints and eviction too */
    double bytes_written; /* to the data files and the journal; 0 on mongos */
    double bytes_read;    /* into the cache; 0 on mongos */
} usage_t;

/* Reads serverStatus. After a failure `usage` is zeroed. */
bool usage_read(mongoc_client_t *client, usage_t *usage, bson_error_t *error);
usage_t usage_between(usage_t before, usage_t after);

/* Makes the server write a checkpoint. It has then paid for all earlier writes, and will not do so
 * during a later measurement. */
bool usage_checkpoint(mongoc_client_t *client, bson_error_t *error);

#endif
