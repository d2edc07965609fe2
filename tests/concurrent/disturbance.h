/* What the controller does to a history while it runs.
 *
 * A history is a series of episodes. Each has one disturbance of every group, so those of different
 * groups overlap. To add one, define it and list it in a group in episodes.c. */
#ifndef TESTS_CONCURRENT_DISTURBANCE_H
#define TESTS_CONCURRENT_DISTURBANCE_H

#include "concurrent/history.h"

/* A disturbance runs in the controller, once at a time, so it may keep its state in statics. */
typedef struct {
    const char *name; /* A plural, for the count that is printed. */
    /* NULL if it applies to every history. */
    bool (*applies)(const history_t *history);
    void (*begin)(history_t *history, uint64_t *random);
    /* Whether the episode should go on for its sake, within a limit. May be NULL. */
    bool (*is_pending)(const history_t *history);
    /* Undoes it, and returns whether it is known to have hit a call. */
    bool (*end)(history_t *history);
} disturbance_t;

/* signals.c */
extern const disturbance_t KILL;
extern const disturbance_t PAUSE;

/* fail_points.c */
extern const disturbance_t COMMAND_ERRORS;
extern const disturbance_t DROPPED_CONNECTIONS;
extern const disturbance_t WRITE_CONCERN_ERRORS;
extern const disturbance_t FAILING_COLLECTION;

/* migration.c */
extern const disturbance_t MIGRATION;

/* front.c */
extern const disturbance_t FRONT_KILL;

/* lag.c */
extern const disturbance_t LAGGING_SECONDARY;

#endif
