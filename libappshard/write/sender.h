/* Sends many statements to many collections, and tells what became of each one. */
#ifndef APPSHARD_WRITE_SENDER_H
#define APPSHARD_WRITE_SENDER_H

#include "write/send.h"

/* Returns a send of all the statements to one collection. */
send_t send_to_one(call_t *call, send_kind_t kind, const destination_t *destination,
                   docs_t statements);

/* Returns the same send with one destination for each run of neighbours that share a collection. */
send_t send_in_order(call_t *call, const send_t *grouped);

/* Sends the statements in as few round trips as the server allows. It fills the receipts after a
 * failure too. A rejected statement is no failure. Where send_may_go_on() allows it, a failed
 * command does not stop the other collections, and the first such failure is returned. */
MUST_CHECK status_t send_statements(call_t *call, send_t *send);
/* The same, but the first rejection is a failure too. */
MUST_CHECK status_t send_all(call_t *call, send_t *send);

/* Whether the failure concerns one collection alone, so that writes to others can still succeed. */
bool send_may_go_on(const call_t *call, status_t failure);

/* Returns the position of the first statement that was rejected, or their count. */
size_t send_first_rejected(const send_t *send);
/* Returns the first rejection as a write error of the caller's own statement, or STATUS_OK. */
MUST_CHECK status_t send_rejection_for_caller(call_t *call, send_t *send);
/* Returns the domain in which the client reports a write error. This may cost a round trip. */
uint32_t send_error_domain(call_t *call, send_t *send);
/* Counts the statements that were rejected as duplicates. It fails for any other rejection. */
MUST_CHECK status_t send_count_duplicates(call_t *call, const send_t *send, int64_t *duplicates);

/* Returns the update that stores the document in place of whatever has its `_id`. */
const bson_t *replacement_statement(arena_t *arena, const bson_t *doc);
/* Deletes all that the filter matches in one collection. `deleted` may be NULL. */
MUST_CHECK status_t send_delete_many(call_t *call, const destination_t *destination,
                                     const bson_t *filter, durability_t durability,
                                     int64_t *deleted);

#endif
