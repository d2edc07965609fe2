/* The collection that a history runs on: a plain one, or one of the layouts. */
#ifndef TESTS_CONCURRENT_TARGET_H
#define TESTS_CONCURRENT_TARGET_H

#include "concurrent/deployment.h"
#include "support/steps.h"

enum { MAX_TARGETS = 16 };

typedef struct {
    char name[48];      /* Also the name of its database. */
    const char *config; /* The path of the layouts, or NULL for the plain collection. */
    /* A field that no write may change, or "". It is the key of a split log where there are no
     * transactions, because a write that moves a document is refused there. */
    char fixed_field[16];
    /* Some writes reach the log before their rows. docs/guarantees.md then promises a query table
     * that equals the log only once racing writers have returned, and once a later write has
     * finished the work of those that failed or died. */
    bool goes_log_first;
    /* A document and its row may be on different shards, which a commit reaches one by one. The
     * tables are then promised to agree only once that write has returned. */
    bool commits_shard_by_shard;
    bool upsert_lock_lapses;
    bool is_behind_front; /* The workers know only the driver, and front.c serves them. */
    bool is_adopted;      /* It begins as a plain collection, and migration.c adopts it. */
    bool is_unsplit;      /* That file then unsplits it. */
} target_t;

/* Lists the plain collection and then each layout of the file, and returns how many that makes.
 * Borrows the path. */
size_t targets_read(const char *config, const deployment_t *deployment,
                    target_t targets[MAX_TARGETS]);

/* Empties the target. With `in_advance` it makes a layout's physical collections, which are
 * otherwise left to the first writes. */
void target_reset(const target_t *target, const deployment_t *deployment, bool in_advance);

/* Opens the target with a client and a router of its own, as a new process would. */
side_t target_open(const target_t *target, const deployment_t *deployment, const char *application);
void target_close(side_t *side);

/* Returns NULL if verify finds a layout clean, and otherwise its report or its error. */
const char *target_verify(const side_t *side);

#endif
