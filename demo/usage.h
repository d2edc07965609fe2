/* What a server process has used since it started, by its own counters. */
#ifndef CLICKLOG_USAGE_H
#define CLICKLOG_USAGE_H

#include <appshard.h>

typedef struct {
    double cpu_seconds;   /* user and system, of all threads: checkpoints and eviction too */
    double bytes_written; /* to the data files and the journal; 0 on mongos */
} usage_t;

/* Reads serverStatus. After a failure `usage` is zeroed. */
bool usage_read(mongoc_client_t *client, usage_t *usage, bson_error_t *error);
usage_t usage_between(usage_t before, usage_t after);

/* Makes the server write a checkpoint. It has then paid for all earlier writes, and will not do so
 * during a later measurement. */
bool usage_checkpoint(mongoc_client_t *client, bson_error_t *error);

/* The full job has this much cache for its clicks, and a smaller one gets the same share. */
enum { FULL_CLICKS = 6000000, FULL_CACHE_MEGABYTES = 1024, MIN_CLICKS_FOR_SHARE = 300000 };

int64_t usage_cache_share(int64_t clicks);
bool usage_set_cache(mongoc_client_t *client, int64_t megabytes, bson_error_t *error);

#endif
