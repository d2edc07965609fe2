#include "write/send.h"

bool send_stops_at_rejection(const call_t *call, const send_t *send)
{
    return send->ordered || call_in_transaction(call);
}

void send_set_outcomes(send_t *send, const positions_t *positions, size_t first, outcome_t outcome)
{
    for (size_t i = first; i < positions->count; i++) {
        send->receipts[positions->items[i]].outcome = outcome;
    }
}

/* A command that finds its collection lost has written nothing. */
status_t send_fail_command(send_t *send, const positions_t *positions, status_t failure)
{
    if (!status_is(failure, FAILURE_COLLECTION_LOST)) {
        send_set_outcomes(send, positions, 0, OUTCOME_UNKNOWN);
    }
    return failure;
}
