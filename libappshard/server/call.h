/* One call in progress: whom it is for, how it talks to the server, and how it failed.
 *
 * A function that takes a call and returns false has left the failure in it. */
#ifndef APPSHARD_SERVER_CALL_H
#define APPSHARD_SERVER_CALL_H

#include "base/doc.h"
#include "base/error.h"
#include "catalog/router.h"

typedef struct {
    bson_error_t error;
    bson_t *reply;     /* the server's, or NULL */
    bool of_statement; /* one statement of a write failed, and `reply` is its write error */
    bool of_layout;    /* the layout was switched, or is being; see switchover.h */
} failure_t;

typedef struct {
    const mongoc_read_prefs_t *read_prefs;
    const mongoc_read_concern_t *read_concern;
    const mongoc_write_concern_t *write_concern;
} concerns_t;

/* A logical collection that a stage of the call's pipeline reads, as it was planned. */
typedef struct {
    const char *name;
    const struct catalog *catalog;
} joined_t;

typedef struct {
    target_t target;
    concerns_t concerns;
    arena_t arena;      /* may be rewound */
    arena_t call_arena; /* lasts to the end of the call */
    const struct catalog *catalog;

    const bson_t *session; /* {sessionId}, when the caller gave one */
    const bson_t *server;  /* {serverId}, likewise */
    bool in_callers_transaction;
    bool in_facet; /* the call is a stage within one */
    mongoc_client_session_t *own_transaction;

    VEC(joined_t) joined;
    const char *resumes; /* the job whose mark on the record does not hold this call up */
    bool switches;       /* the call itself may change the layout */
    bool writes;
    bool has_merged; /* a $merge is sent, which a second try could apply twice */
    bool is_inner;
    unsigned restarts;
    failure_t failure;
    bool out_of_reach;           /* rows were left behind because no server could be selected */
    const bson_t *concern_error; /* the first write concern error; it stops nothing */
    const bson_t *concern_labels;
} call_t;

/* The call borrows the target's names and the concerns. */
void call_start(call_t *call, const target_t *target, concerns_t concerns);
/* A call on another collection, in the same session. */
void call_start_beside(call_t *call, const call_t *outer, const char *database, const char *name);
/* Makes the call own what it borrowed, so that it may outlast the handle. */
void call_detach(call_t *call, bool may_write);
void call_finish(call_t *call);

/* Takes sessionId, serverId and writeConcern from the caller's options, as the driver would. */
bool call_take_options(call_t *call, const bson_t *opts);
/* Reads that serve a write need the primary's latest data, whatever the caller reads from. */
void call_read_for_writing(call_t *call);

bool call_check_config(call_t *call);
bool call_in_transaction(const call_t *call);
const char *call_logical(const call_t *call);
const char *call_namespace(call_t *call, const char *name);

#define CALL_FAIL(call, code, ...)                                                                 \
    (call_clear_failure(call), FAIL(&(call)->failure.error, (code), __VA_ARGS__))

/* Records the driver's error. Returns false. */
bool call_fail(call_t *call, const bson_error_t *error, const bson_t *reply);
bool call_fail_as_driver(call_t *call, uint32_t domain, uint32_t code, const char *message);
bool call_failed(const call_t *call);
void call_clear_failure(call_t *call);
/* Takes the failure out, so that clean-up can run; call_restore_failure() puts it back. */
failure_t call_take_failure(call_t *call);
bool call_restore_failure(call_t *call, failure_t failure);
/* The server's code for the failure under either error API, or 0. */
int64_t call_server_code(const call_t *call);
/* Whether the server failed for its own state or for lack of rights, whatever it was asked. */
bool call_failed_by_server_state(const call_t *call);
/* Clears the failure and returns true if the server's code is this one. */
bool call_tolerate(call_t *call, int64_t code);
void call_note_concern_error(call_t *call, const bson_t *error, const bson_t *reply);

/* The server's error codes that the library acts on. */
enum {
    SERVER_UNAUTHORIZED = 13,
    SERVER_NAMESPACE_NOT_FOUND = 26,
    SERVER_INDEX_NOT_FOUND = 27,
    SERVER_NAMESPACE_EXISTS = 48,
    SERVER_SHARD_KEY_NOT_FOUND = 61,
    SERVER_INVALID_OPTIONS = 72,
    SERVER_INDEX_CONFLICT = 85,
    SERVER_IS_A_VIEW = 166,
    SERVER_PLAN_KILLED = 175,
    SERVER_UUID_MISMATCH = 361,
    SERVER_DUPLICATE_KEY = 11000,
};

#endif
