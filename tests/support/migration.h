/* What the tests of reshard, adopt and unsplit share. */
#ifndef TESTS_SUPPORT_MIGRATION_H
#define TESTS_SUPPORT_MIGRATION_H

#include "support/live.h"

/* When the job first reports the step `stop_at`, the test calls `meanwhile` and lets it go on.
 * Without a `meanwhile`, the test stops the job there. */
typedef struct {
    const char *stop_at;
    void (*meanwhile)(live_t *live);
} interruption_t;

/* Runs the job through a new router, as another process would. Returns NULL on failure. */
const bson_t *try_job(live_t *live, job_fn job, const char *layout, const char *opts,
                      interruption_t interruption);
/* The same without an interruption. It asserts that the job succeeded. */
const bson_t *run_elsewhere(live_t *live, job_fn job, const char *layout, const char *opts);

/* Updates, deletes and upserts some of the documents of insert_numbered(). */
void change_things(live_t *live);
/* Runs the job beside routers that have cached the layout `from`. Each of them then makes a call of
 * another kind, which is its first after the switch and the clean-up. */
void migrate_under_stale_routers(live_t *live, job_fn job, const char *from, const char *to,
                                 const char *opts);

/* Runs a step on the oracle and around the library. */
void on_both_without_library(live_t *live, const char *step);
/* Asserts that a client without the library gets the oracle's answer. */
void expect_same_around(live_t *live, const char *step);
/* The collection's document in appshard_layouts, or NULL. */
const bson_t *stored_record(live_t *live);

#endif
