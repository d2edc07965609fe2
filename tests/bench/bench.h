/* The benchmark. Each contender has a server of its own with the same cache, and the
 * same clicks. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include "clicks.h"
#include "terminal/report.h"

#include <appshard.h>

#define DATABASE "bench"
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum { INDEXED, COVERING, MONGOS, SHIPPED, TUNED, PERIODS, CONTENDERS } contender_id_t;

typedef struct {
    const char *title;
    const char *variable; /* has its server's URI */
    const char *layout;   /* more keys of [collection] and its query table; NULL if it is plain */
    mongoc_client_pool_t *pool;
    mongoc_client_t *client;
    appshard_t *router;
    appshard_collection_t *clicks; /* for finds, where there is a router */
    mongoc_collection_t *plain;
} contender_t;

typedef struct {
    click_log_t log;
    contender_t contenders[CONTENDERS];
    const char *program;
} bench_t;

/* Ends the benchmark if `ok` is false. */
void require(bool ok, const char *what, const bson_error_t *error);
/* Runs the command, which must succeed, and destroys it. */
void run_command(mongoc_client_t *client, const char *database, bson_t *command);

/* A figure of the contender's serverStatus. */
double server_figure(const contender_t *contender, const char *path);

void open_handles(contender_t *contender);
void close_handles(const contender_t *contender);

/* The text of a contender's shard.ini, for bson_free(). */
char *layout_text(const char *database, const char *layout);
/* Writes that text to a file, and points APPSHARD_CONFIG and APPSHARD_URI at the contender. */
void export_contender(const contender_t *contender, const char *database);

/* ---- results.c ---- */

typedef struct {
    double *values;
    size_t count;
} samples_t;

void samples_add(samples_t *samples, double value);
/* Records and frees the samples, and gives their median. */
double record(const char *work, const char *contender, samples_t *samples, const char *unit);
double record_one(const char *work, const char *contender, double value, const char *unit);
double percentile(const samples_t *samples, double share);

typedef struct {
    const char *work;
    double ratio;
    double covering_ratio; /* the same for the wide collection with a covering index, or 0 */
    double must;           /* the ratio that is required */
    double aim;            /* the ratio that is hoped for */
    bool lower_is_better;
} target_t;

void record_target(target_t target);
void print_targets(void);
void write_json(const char *path, int64_t clicks);

/* ---- The parts ---- */

void measure_loading(bench_t *bench);
void measure_small_batches(bench_t *bench);
void measure_commands(bench_t *bench);
void measure_verify(bench_t *bench);
void measure_finds(bench_t *bench);
void measure_purges(bench_t *bench);
/* The part that runs in a process of its own, under the preload library. */
void measure_preloaded(bench_t *bench);

/* One timed find of four fields, by the visitor that `number` picks. */
double time_narrow_find(const bench_t *bench, const contender_t *contender, uint64_t number);

#endif
