/* MongoDB 8.0's bulkWrite, which inserts into many collections at once. */
#ifndef APPSHARD_WRITE_SEND_BULK_WRITE_H
#define APPSHARD_WRITE_SEND_BULK_WRITE_H

#include "write/send.h"

/* Sets `has_stopped` if a write error ended the work. Outside a transaction that statement and the
 * later ones are then still unsent. */
MUST_CHECK status_t send_by_bulk_write(call_t *call, send_t *send, bool *has_stopped);

#endif
