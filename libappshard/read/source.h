/* Which server answers a read, and whether the data that it shows fits the call's layout.
 *
 * The record comes from the primary, as it is now. A secondary or a snapshot may show an earlier
 * moment, at which the tables of a later reshard were absent or half built. */
#ifndef APPSHARD_READ_SOURCE_H
#define APPSHARD_READ_SOURCE_H

#include "plan/operation.h"
#include "server/status.h"

/* Whether the call's read preference allows only the primary, and it is not bound to a secondary.
 */
bool source_is_primary(const call_t *call);

/* Where the read preference leaves a choice, this makes it once for all commands of the call. */
MUST_CHECK status_t source_choose_server(call_t *call);

/* Fails if the operation would see a moment before the last switch of the call's catalog. It sends
 * nothing for a collection that was never resharded. */
MUST_CHECK status_t source_check_has_switch(call_t *call, const operation_t *op);

#endif
