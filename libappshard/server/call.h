/* One public call in progress: which collection it is for, and how it talks to the server. */
#ifndef APPSHARD_SERVER_CALL_H
#define APPSHARD_SERVER_CALL_H

#include "base/doc.h"

#include <appshard.h>

/* The collection that a call names. catalog/router.h resolves a name to one of these. */
typedef struct {
    appshard_t *router;
    mongoc_client_t *client;
    const char *database;
    const char *name;               /* The name as the caller gave it; "" for a whole database. */
    struct collection_state *state; /* NULL where shard.ini does not list the name. */
    const char *logical;            /* The logical collection's name; NULL without `state`. */
    const char *table;              /* "", or the query table that was opened by its own name. */
    bool is_reserved;               /* The name is unlisted, and a layout could use it. */
} target_t;

/* A member that is NULL stands for the client's default. */
typedef struct {
    const mongoc_read_prefs_t *read_prefs;
    const mongoc_read_concern_t *read_concern;
    const mongoc_write_concern_t *write_concern;
} concerns_t;

/* What a call is for. The kind is fixed when the call starts, and decides which locks on the
 * layout's record the call waits for; catalog/access.c has that table. Every kind but CALL_READ
 * reads from the primary, because it acts on what it reads. */
typedef enum {
    CALL_READ,
    CALL_WRITE,  /* A write, a DDL command other than those below, a purge or a repair. */
    CALL_JOB,    /* A job that changes no document in use: init, balance, verify or retired. */
    CALL_STATUS, /* The status job, which must work whoever holds the lock. */
    CALL_DROP,
    CALL_RENAME,
    CALL_RENAME_TARGET, /* The part of a rename that gives the new name the old name's record. */
    CALL_RESHARD,       /* A reshard or an unsplit. */
    CALL_ADOPT,
} call_kind_t;

/* The first write concern error of a call. Such an error stops nothing, because the write was
 * applied; the call reports it at its end. */
typedef struct {
    const bson_t *error;  /* The server's writeConcernError, or NULL. */
    const bson_t *labels; /* {errorLabels}, from the same reply. */
} concern_error_t;

/* What the server's replies have said of the time, for the reply to a raw command. */
typedef struct {
    bson_t *fields; /* `$clusterTime` and `operationTime`. It is NULL in a call that needs none. */
    bool is_of_write;
} reply_times_t;

/* See server/time_limit.h. */
typedef struct {
    int64_t deadline; /* 0 for a call without a limit. */
    int64_t paused_at;
    uint32_t suspensions;
    bool has_stopped_work; /* The library itself has left out a step because the time was up. */
} time_limit_t;

/* What only a command can tell of the caller's client. The outermost call remembers it. */
typedef struct {
    bool only_decrypts; /* It has encryption, and is known not to encrypt by itself. */
    bool has_asked_about_scans;
    bool forbids_scans;    /* Its server runs with `notablescan`. */
    uint32_t error_domain; /* The domain in which it reports a server's error; 0 until known. */
} client_facts_t;

/* See server/cursor.h. */
typedef struct {
    bool is_on;                 /* The call is the cursor of a raw command. */
    int64_t batch_size;         /* That of the caller's last getMore, or 0. */
    bson_value_t snapshot_time; /* The server's `atClusterTime`, if it has given one. */
} raw_cursor_t;

typedef struct call {
    target_t target;
    call_kind_t kind;
    concerns_t concerns;
    struct call *outer; /* The call that this one is a part of, or NULL. */

    arena_t arena;      /* Temporary values. A function may rewind what it has added. */
    arena_t call_arena; /* This one is never rewound, so its values last as long as the call. */
    arena_t failures;   /* The statuses of this call and of its nested ones. */

    const bson_t *session;   /* {sessionId}, where the caller gave one. */
    const bson_t *server_id; /* {serverId}, where the caller or read/source.h chose one. */
    bool in_callers_transaction;
    mongoc_client_session_t *own_transaction; /* See server/transaction.h. */

    /* The layout's record as this call last read it, or NULL before catalog_open(). A function
     * that reads the record again replaces the pointer, and the old catalog stays valid. */
    const struct catalog *catalog;

    int64_t retry_deadline; /* See server/retry.h. */
    client_facts_t client;
    time_limit_t time_limit;
    concern_error_t concern_error;
    reply_times_t times;
    raw_cursor_t raw_cursor;
} call_t;

/* The call borrows the target's names and the concerns. It must not be moved or copied. */
void call_start(call_t *call, const target_t *target, call_kind_t kind, concerns_t concerns);
/* Starts a part of `outer` that works on another collection or as another kind. It has the outer
 * call's session and concerns, and its failures and write concern errors outlive it. */
void call_start_nested(call_t *call, call_t *outer, const target_t *target, call_kind_t kind);
/* Copies the names and concerns that the call borrowed, so that it may outlive their handle. */
void call_detach(call_t *call, bool may_write);
/* Frees all that the call holds, its statuses included. A zeroed call may be finished too. */
void call_finish(call_t *call);

/* Returns the outermost call that this one is a part of, or the call itself. */
call_t *call_root(call_t *call);
bool call_in_transaction(const call_t *call);
/* A caller that can read without a primary must not be made to wait for one. */
bool call_needs_primary(const call_t *call);
const char *call_logical(const call_t *call);
/* Returns "database.name", in the call's arena. */
const char *call_namespace(call_t *call, const char *name);
const char *call_logical_namespace(call_t *call);

/* Keeps the error unless the call has one already. `error` and `reply` may be NULL. */
void call_note_concern_error(call_t *call, const bson_t *error, const bson_t *reply);
/* Keeps the times of the call's last write, or of its last read where it has written nothing. */
void call_note_times(call_t *call, const bson_t *reply, bool is_of_write);
/* Hands a write concern to the call, which destroys it at its end. */
const mongoc_write_concern_t *call_own_write_concern(call_t *call, mongoc_write_concern_t *concern);

#endif
