/* A second caller beside the test's own, with its own client and router as another process has. */
#ifndef TESTS_SUPPORT_RIVAL_H
#define TESTS_SUPPORT_RIVAL_H

#include "support/live.h"

#include <pthread.h>

/* It has the test's database and this layout. Close it with rival_close(). */
side_t rival_open(const live_t *live, const char *layout);
void rival_close(const side_t *rival);
const bson_t *rival_step(const side_t *rival, const bson_t *step);
/* If this step fails, run_rivals() fails the test once its threads have ended. A thread must not
 * use cmocka's assertions itself. */
const bson_t *rival_checked_step(const side_t *rival, const bson_t *step);
/* Commits the rival's transaction in a thread, for pthread_join(), late enough that a job which
 * does not wait for it has ended. */
pthread_t rival_commit_later(const side_t *rival);

/* Runs `work` in a child process that ends without warning just before its command number
 * `position`. Returns false if the work ended first. */
bool dies_before_command(live_t *live, int position,
                         void (*work)(const side_t *side, const void *context),
                         const void *context);

/* Runs `work` in `count` threads at once, each with a rival of its own, and waits for them. */
void run_rivals(const live_t *live, const char *layout, int count,
                void (*work)(const side_t *rival, int number));

#endif
