/* Errors as values. status.c is the one place that classifies an error of the server or driver.
 *
 * A function that can fail returns a status_t: STATUS_OK, or a pointer to a failure. A failure
 * never changes, and it lasts until the outermost call ends, so a caller may hold one while it
 * cleans up, or drop it. A `bool` answers a question, and never means that something failed. */
#ifndef APPSHARD_SERVER_STATUS_H
#define APPSHARD_SERVER_STATUS_H

#include "base/error.h"
#include "server/call.h"
#include "server/error_codes.h"

typedef enum {
    /* The library or the driver declined by itself, and no server had a say. */
    FAILURE_REFUSED,
    /* The server rejected what it was asked, and would reject it again. */
    FAILURE_STATEMENT,
    /* A reshard has switched the layout, or is switching it. See catalog/restart.h. */
    FAILURE_LAYOUT_CHANGED,
    /* The physical collection was dropped, renamed or replaced by a fence. */
    FAILURE_COLLECTION_LOST,
    /* The user lacks a right. */
    FAILURE_UNAUTHORIZED,
    /* The server failed because of its own state, such as an election or another transaction. */
    FAILURE_TRANSIENT,
    /* Another writer got to a document first, or the step must be smaller. It may simply run again.
     */
    FAILURE_OVERTAKEN,
    /* A transaction of the library's own needs collections that do not exist. See
     * catalog/provision.h. */
    FAILURE_COLLECTION_ABSENT,
    /* No server could be selected. The caller's timeout has passed, so nothing is tried again. */
    FAILURE_UNREACHABLE,
    /* The connection broke after the command was sent, or the write concern was not met. So a
     * write may have been applied. */
    FAILURE_OUTCOME_UNKNOWN,
} failure_kind_t;

typedef struct {
    failure_kind_t kind;
    bson_error_t error;  /* This is what the caller gets. */
    int64_t server_code; /* The code under either error API; 0 where the server gave none. */
    const bson_t *reply; /* The server's reply or one of its write errors; may be NULL. */
    bool is_write_error; /* The caller is to see it in `writeErrors`, against its own statement. */
} failure_t;

typedef const failure_t *status_t;

#define STATUS_OK ((status_t)NULL)

/* Returns from the enclosing function with the step's failure, if the step fails. */
#define TRY(step)                                                                                  \
    for (const status_t step_failure = (step); step_failure;) {                                    \
        return step_failure;                                                                       \
    }                                                                                              \
    (void)0

/* The compiler warns of a status that is dropped. status_ignore() drops one on purpose. */
#define MUST_CHECK __attribute__((warn_unused_result))
#define RETURNS_FAILURE __attribute__((warn_unused_result, returns_nonnull))

/* ---- Making a failure ---- */

/* A refusal of the library's own. */
RETURNS_FAILURE status_t status_refusal(call_t *call, appshard_error_code_t code,
                                        const char *format, ...) BSON_GNUC_PRINTF(3, 4);
/* Classifies an error that the driver, or a lower layer, has set. `reply` may be NULL. In a
 * transaction, an election or a network error gets the label TransientTransactionError. */
RETURNS_FAILURE status_t status_from_error(call_t *call, const bson_error_t *error,
                                           const bson_t *reply);
/* The error that the driver itself would give for the same call on a plain collection. */
RETURNS_FAILURE status_t status_as_driver(call_t *call, uint32_t domain, uint32_t code,
                                          const char *message);
/* A FAILURE_OVERTAKEN. The caller sees it only if the call's retries have run out. */
RETURNS_FAILURE status_t status_overtaken(call_t *call);
/* The error that the server gives once `maxTimeMS` has passed. */
RETURNS_FAILURE status_t status_time_limit_expired(call_t *call, uint32_t domain);
/* Classifies one entry of a reply's `writeErrors`. `driver_error` is any error that the server has
 * caused on this client, and tells which error API the client uses; it may be NULL. */
RETURNS_FAILURE status_t status_from_write_error(call_t *call, const bson_t *write_error,
                                                 const bson_error_t *driver_error);
/* The same for the first write error of a reply, or STATUS_OK where the reply has none. */
MUST_CHECK status_t status_from_write_reply(call_t *call, const bson_t *reply,
                                            const bson_error_t *driver_error);

/* The result of one of the driver's own write calls, such as mongoc_collection_update_one(). A
 * write concern error is noted in the call, and is no failure. */
MUST_CHECK status_t status_from_driver_write(call_t *call, bool ok, const bson_t *reply,
                                             const bson_error_t *error);
/* The domain in which this client reports a write error. `driver_error` is as above. */
uint32_t write_error_domain(const bson_error_t *driver_error);

/* ---- Deriving one failure from another. Each passes STATUS_OK through. ---- */

MUST_CHECK status_t status_with_kind(call_t *call, status_t status, failure_kind_t kind);
MUST_CHECK status_t status_with_reply(call_t *call, status_t status, const bson_t *reply);
/* Marks the failure as that of the caller's own statement. */
MUST_CHECK status_t status_as_write_error(call_t *call, status_t status);
/* Labels the failure so that the caller runs its transaction again. */
MUST_CHECK status_t status_with_transient_label(call_t *call, status_t status);
MUST_CHECK status_t status_without_labels(call_t *call, status_t status);

/* ---- Asking about a status. Each predicate is false for STATUS_OK. ---- */

bool status_is(status_t status, failure_kind_t kind);
bool status_has_code(status_t status, int64_t server_code);
/* Whether the error is in the library's own domain. */
bool status_is_ours(status_t status);
/* Whether the server answered with an error code, whatever the cause. */
bool status_is_from_server(status_t status);
/* Whether the server objected to the command or its collection, and not to its own state or to the
 * user's rights. */
bool status_is_rejection(status_t status);
/* Whether the failure is labelled TransientTransactionError. */
bool status_may_retry_transaction(status_t status);
/* Whether the failure is labelled UnknownTransactionCommitResult. */
bool status_may_retry_commit(status_t status);
/* Returns a failure's message without ERROR_PREFIX, for quoting in another message. */
const char *status_reason(status_t failure);

/* Whether the driver would send a retryable write again after an error with this code. */
bool code_is_retryable(int64_t server_code);
/* The kind of failure that a write error with this code is. */
failure_kind_t failure_kind_of_code(int64_t server_code);

/* Returns STATUS_OK in place of a failure with this code of the server's. */
MUST_CHECK status_t status_tolerate(status_t status, int64_t server_code);
MUST_CHECK status_t status_tolerate_kind(status_t status, failure_kind_t kind);

static inline void status_ignore(status_t status)
{
    (void)status;
}

#endif
