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
    char oracle_database[64];      /* has a plain collection, whose answers are the expected ones */
    appshard_t *shard;             /* the router, once use_layout() has made one */
    appshard_collection_t *things; /* the collection STEP_COLLECTION */
    bson_t *commands;              /* what was sent since commands_forget(), as an array */
    bson_error_t error;
    /* Called while `client` is sending a command, so it must use another client itself. */
    void (*before_command)(struct live *live, const char *name);
} live_t;

/* cmocka's setup and teardown. connect_to() takes the URI from that environment variable. */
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

/* A layout is the keys of [collection things], followed by any further sections. In it "@" stands
 * for the test's database. */
#define PLAIN_SPLIT "key = uid\nbuckets = 4\n"
#define LOG_AND_QUERY "[query things.by_uid]\nkey = uid\nbuckets = 4\nfields = uid, v\n"

/* A new router with the layout, which the caller destroys. */
appshard_t *shard_with(const live_t *live, const char *layout);
/* Replaces the test's router and handle, as a new process would. */
void use_layout(live_t *live, const char *layout);

/* Runs a step of steps.h through the library, on the oracle, or around the library. */
const bson_t *step_through(live_t *live, const bson_t *step);
const bson_t *step_on_oracle(live_t *live, const bson_t *step);
const bson_t *step_around(live_t *live, const bson_t *step);
/* Runs a step on the oracle and through the library, asserts the same answer, and returns the
 * library's result. */
const bson_t *expect_same(live_t *live, const bson_t *step);
/* Asserts that the step succeeded, and returns its result. */
const bson_t *expect_done(const bson_t *result);
/* Asserts that the step failed with this error of the library's own. */
void expect_refusal(const bson_t *result, appshard_error_code_t code, const char *words);

/* Inserts a JSON array of documents, on the oracle and through the library. */
void insert_all(live_t *live, const char *documents);
/* The documents of a physical collection, by `_id`. */
const bson_t *stored_in(live_t *live, const char *collection);
/* Sends a command without the library, asserts that it succeeded, and returns the reply. */
const bson_t *command_around(live_t *live, const char *database, const bson_t *command);
/* Makes the server fail the next `times` commands of that name with the error code. */
void fail_next_commands(live_t *live, const char *name, int times, int code);
/* The physical collections of the test's database, sorted, with spaces between them. */
const char *collection_names(live_t *live);
int64_t server_major_version(live_t *live);
/* Whether an atomic insert sends its documents and rows as one bulkWrite, as it does from 8.0 on.
 */
bool has_bulk_write(live_t *live);

/* It also stops the library's clock, since a lease that ended on a slow machine would cost a
 * command. */
void commands_forget(live_t *live);
/* The commands since commands_forget(), such as "find things_001, getMore". */
const char *commands_sent(const live_t *live);

/* The path of a file in the folder of outside data; skips the test where that is absent. */
const char *shared_file(const char *name);

typedef bool (*job_fn)(appshard_collection_t *collection, const bson_t *opts,
                       const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Runs a job on the test's collection, asserts that it succeeded, and returns its report. */
const bson_t *run_job(live_t *live, job_fn job, const char *opts);
/* Asserts that verify finds nothing. */
void expect_clean(live_t *live);
/* Counts the documents of a logical collection, through the library. */
int64_t count_of(live_t *live, const char *collection);
/* A date so many hours ago, as JSON. */
const char *hours_ago(int64_t hours);

/* Inserts {_id: i, uid: "u<i>", v: i % 7} for each i below `count`, as insert_all() does. */
void insert_numbered(live_t *live, int count);

bool is_standalone(const live_t *live);

#endif
