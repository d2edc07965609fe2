/* A send takes many statements to many collections, and tells what became of each statement. */
#ifndef APPSHARD_WRITE_SEND_H
#define APPSHARD_WRITE_SEND_H

#include "catalog/destination.h"
#include "server/commands.h"

typedef enum { SEND_INSERTS, SEND_UPDATES, SEND_DELETES } send_kind_t;

typedef enum {
    OUTCOME_UNSENT, /* The statement has certainly not been applied, and may be sent again. */
    OUTCOME_APPLIED,
    OUTCOME_REJECTED,
    OUTCOME_UNKNOWN, /* Its command failed as a whole. */
} outcome_t;

typedef struct {
    outcome_t outcome;
    /* The server's reason for a rejection. An unsent statement has one if it was the first to find
     * its collection lost. */
    const bson_t *write_error;
    bson_value_t upserted_id; /* It has no type unless the statement has upserted. */
} receipt_t;

/* A check that comes before each command, and whose failure ends the send. */
typedef struct {
    status_t (*run)(void *context); /* It is NULL for none. */
    void *context;
} send_check_t;

typedef struct {
    send_kind_t kind;
    docs_t statements; /* Each is an entry of a command's `documents`, `updates` or `deletes`. */
    /* They are sent in this order, and their `doc_indexes` refer to `statements`. */
    destinations_t destinations;
    const bson_t *command_opts;
    durability_t durability;
    bool ordered; /* Nothing is sent after a rejection. In a transaction that always holds. */
    /* The statements do no harm if they are applied twice, as holds for copies. So they need not be
     * retryable writes, and one collection's failure does not stop the others. */
    bool is_idempotent;
    bool is_of_stored; /* The statements copy stored documents, which the server must not change. */
    send_check_t check;

    /* send_statements() sets the rest. */
    receipt_t *receipts; /* One for each statement, in the call's arena. */
    int64_t affected;    /* The documents that were inserted, matched, upserted or deleted. */
    int64_t upserted;
    int64_t modified;
} send_t;

/* Returns a send of all the statements to one collection. */
send_t send_to_one(call_t *call, send_kind_t kind, const destination_t *destination,
                   docs_t statements);
/* Adds a statement. With `keeps_order` it joins only the last destination, and otherwise any that
 * has the same name. */
void send_add(call_t *call, send_t *send, const destination_t *destination, const bson_t *statement,
              bool keeps_order);

/* Sends the statements in as few round trips as the server allows. It fills the receipts after a
 * failure too, and returns the first one. A rejected statement is no failure. */
MUST_CHECK status_t send_statements(call_t *call, send_t *send);
/* The same, but the first rejection is a failure too, as send_rejection() gives it. */
MUST_CHECK status_t send_all(call_t *call, send_t *send);
/* Deletes all that the filter matches in one collection. `deleted` may be NULL. */
MUST_CHECK status_t send_delete_many(call_t *call, const destination_t *destination,
                                     const bson_t *filter, int64_t *deleted);
/* Sends a findAndModify, which has no batch form. */
MUST_CHECK status_t send_find_and_modify(call_t *call, const bson_t *command, const bson_t **reply);

/* Whether the failure concerns one collection alone, so that writes to others can still succeed. */
bool send_may_go_on(const call_t *call, status_t failure);
/* Returns the position of the first statement that was rejected, or their count. */
size_t send_first_rejected(const send_t *send);
/* Returns an entry of `writeErrors` as the failure of the caller's own statement. This may cost a
 * round trip, once in a call. */
RETURNS_FAILURE status_t send_rejection(call_t *call, const bson_t *write_error);

/* Returns the options that let a command store a document which the log has had already. It has
 * passed the validator, or was allowed to bypass it. */
const bson_t *send_bypass_options(call_t *call);

/* The server puts the time in place of such a field, in a document that is inserted or replaced. */
bool has_empty_timestamp(const bson_t *doc);

#endif
