/* One way to keep the clicks, and the server that it runs on. */
#ifndef TESTS_BENCH_CONTENDER_H
#define TESTS_BENCH_CONTENDER_H

#include "store.h"
#include "usage.h"

typedef enum {
    BASELINE,
    SHIPPED,
    LOG_ONLY,
    UNTUNED,
    SHIPPED_UNTUNED,
    LOG_ONLY_UNTUNED,
    BY_DAY,
    UID_INDEX,
    MONGOS,
    TIME_SERIES,
    CONTENDER_COUNT
} contender_id_t;

enum { MAX_PROCESSES = 3 };

/* What a click costs from its insert to its expiry. */
typedef struct {
    double cpu_microseconds;
    double kilobytes_written;
    double oplog_bytes;
    double disk_bytes;
    double
        freed_bytes; /* The part of those that deletes have freed, and that new clicks can reuse. */
    double expiry_seconds;
} steady_t;

typedef struct {
    contender_id_t id;
    const char *title;
    const char *uri;
    const char
        *layout; /* The keys of its [collection] and all that follows; NULL if it is plain. */
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    /* The processes whose work counts. They are the server itself, and then any shards. */
    mongoc_client_t *processes[MAX_PROCESSES];
    size_t process_count;

    /* contender_create() sets these. */
    const char *database;
    appshard_t *router;
    store_t store;

    steady_t steady;
    double warm_find_milliseconds;
    double report_milliseconds; /* of the first report, on the top uids */
} contender_t;

/* The URI comes from the variable that `make bench` sets for this contender. */
contender_t contender_connect(contender_id_t id);
/* Divides this much cache among the contender's shards, or gives it to its one server. */
void contender_set_cache(const contender_t *contender, int64_t megabytes);

/* Makes the collections and indexes for the log's clicks. Nothing expires yet. */
void contender_create(contender_t *contender, const char *database, const click_log_t *log);
void contender_drop(contender_t *contender);
/* Another handle on the contender's clicks, for store_close(). */
store_t contender_open(const contender_t *contender, mongoc_client_t *client);
/* Stores the clicks with these numbers, and returns the seconds that it took. */
double contender_load(const contender_t *contender, const click_log_t *log, int64_t first,
                      int64_t end);
/* Removes the log's first day, by a purge or by TTL, and returns when that is done. */
void contender_expire(const contender_t *contender, mongoc_client_t *client,
                      const click_log_t *log);

/* Writes a checkpoint, and then returns what all the contender's processes have used so far. */
usage_t contender_settle(const contender_t *contender);
int64_t contender_oplog_bytes(const contender_t *contender);
/* `figure` is a field of dbStats. */
int64_t contender_disk_bytes(const contender_t *contender, const char *figure);

/* The text of a shard.ini with the layout, for bson_free(). */
char *layout_text(const char *database, const char *layout, const click_log_t *log);
/* Writes that text to a file, and points APPSHARD_CONFIG and APPSHARD_URI at it and the server. */
void export_layout(const contender_t *contender, const char *text);

/* The moment is one of monotonic_seconds(). */
void sleep_until(double moment);
/* Ends the benchmark if `ok` is false. `error` may be NULL. */
void require(bool ok, const char *what, const bson_error_t *error);
/* Runs the command, which must succeed, and destroys it. Returns the number at the path of its
 * reply, or 0 for a NULL path. */
int64_t run_command(mongoc_client_t *client, const char *database, bson_t *command,
                    const char *path);

#endif
