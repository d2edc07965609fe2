/* A send is some statements on their way to some collections, with a receipt for each. sender.h
 * carries one out. */
#ifndef APPSHARD_WRITE_SEND_H
#define APPSHARD_WRITE_SEND_H

#include "catalog/destination.h"
#include "server/commands.h"

/* These are half of the server's limits on one command. */
enum { MAX_COMMAND_BYTES = 8 << 20, MAX_COMMAND_STATEMENTS = 50000 };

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
    bson_value_t upserted_id; /* It has no type unless a statement of the caller's has upserted. */
} receipt_t;

typedef struct {
    send_kind_t kind;
    docs_t statements; /* Each is an entry of a command's `documents`, `updates` or `deletes`. */
    /* They are sent in this order, and their `doc_indexes` refer to `statements`. */
    destinations_t destinations;
    const bson_t *command_opts;
    durability_t durability;
    bool ordered; /* Nothing is sent after a rejection. In a transaction that always holds. */
    /* These are the caller's own statements. They go through the driver's write calls, which retry
     * as they would on a plain collection, and nothing is sent after a command has failed. */
    bool is_callers;

    /* send_statements() sets the rest. */
    receipt_t *receipts; /* One for each statement, in the call's arena. */
    int64_t affected;    /* The documents that were inserted, matched, upserted or deleted. */
    int64_t upserted;
    int64_t modified;
    bson_error_t driver_error; /* The driver's error for a rejection, if it saw one. */
} send_t;

/* The statements of one command, as their positions in the send. */
typedef VEC(uint32_t) positions_t;

bool send_stops_at_rejection(const call_t *call, const send_t *send);
/* Gives the outcome to the statements at those positions, from the one with the index `first`. */
void send_set_outcomes(send_t *send, const positions_t *positions, size_t first, outcome_t outcome);
/* Notes what a command's failure means for its statements, and returns the failure. */
MUST_CHECK status_t send_fail_command(send_t *send, const positions_t *positions, status_t failure);

#endif
