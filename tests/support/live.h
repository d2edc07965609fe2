/* What the tests on a real server share. Each test gets a new database. */
#ifndef TESTS_SUPPORT_LIVE_H
#define TESTS_SUPPORT_LIVE_H

#include "support/check.h"
#include "support/steps.h"

#include <appshard.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct live {
    const char *uri;
    mongoc_client_t *client;
    char database[48];
    char oracle_database[64];
    appshard_t *shard;
    appshard_collection_t *things; /* the collection STEP_COLLECTION */
    bson_t *commands;              /* what was sent since commands_forget(), as an array */
    bson_error_t error;
    void (*before_command)(struct live *live, const char *name); /* must use another client */
} live_t;

/* To the server whose URI is in that variable. */
int connect_to(void **state, const char *variable);
int on_replica_set(void **state);
int on_standalone(void **state);
int live_teardown(void **state);

#define ON_REPLICA_SET(test)                                                                       \
    {                                                                                              \
#test " (replica set)", test, on_replica_set, live_teardown, NULL                          \
    }
#define ON_STANDALONE(test)                                                                        \
    {                                                                                              \
#test " (standalone)", test, on_standalone, live_teardown, NULL                            \
    }
#define ON_BOTH(test) ON_REPLICA_SET(test), ON_STANDALONE(test)
#define RUN_LIVE_TESTS(tests) (live_begin(), live_end(cmocka_run_group_tests(tests, NULL, NULL)))

void live_begin(void);
int live_end(int failures);

/* The keys of [collection things], and any further sections; "@" stands for the database. */
#define PLAIN_SPLIT "key = uid\nbuckets = 4\n"
#define LOG_AND_QUERY "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, v\n"

appshard_t *shard_with(const live_t *live, const char *layout);
/* Replaces the test's shard and handle, as a new process would. */
void use_layout(live_t *live, const char *layout);

/* Runs a step of steps.h through the library, on the oracle, or around the library. */
const bson_t *step_through(live_t *live, const bson_t *step);
const bson_t *step_on_oracle(live_t *live, const bson_t *step);
const bson_t *step_around(live_t *live, const bson_t *step);
/* Runs it on both, and asserts the same answer. */
const bson_t *expect_same(live_t *live, const bson_t *step);
const bson_t *expect_done(const bson_t *result);
void expect_refusal(const bson_t *result, appshard_error_code_t code, const char *words);

void insert_all(live_t *live, const char *documents);
/* The documents of a physical collection, by `_id`. */
const bson_t *stored_in(live_t *live, const char *collection);
const bson_t *command_around(live_t *live, const char *database, const bson_t *command);
const char *collection_names(live_t *live);
int64_t server_major_version(live_t *live);

void commands_forget(live_t *live);
/* Such as "find things_001, getMore". */
const char *commands_sent(const live_t *live);

/* The path of a file in the folder of outside data; skips the test where that is absent. */
const char *shared_file(const char *name);

typedef bool (*job_fn)(appshard_collection_t *collection, const bson_t *opts,
                       const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Runs a job on the test's collection, and asserts that it could. */
const bson_t *run_job(live_t *live, job_fn job, const char *opts);
/* Asserts that verify finds nothing. */
void expect_clean(live_t *live);
/* Through the library, in the test's collection or another. */
int64_t count_of(live_t *live, const char *collection);
/* A date so many hours ago, as JSON. */
const char *hours_ago(int64_t hours);

/* On both sides. */
void insert_numbered(live_t *live, int count);

bool is_standalone(const live_t *live);

#endif
