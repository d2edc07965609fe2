/* Moves log documents to the collections that their partition keys name. */
#ifndef APPSHARD_WRITE_MOVE_H
#define APPSHARD_WRITE_MOVE_H

#include "write/copies.h"

/* Reads the documents from their `log_collection`, which need not be one of the log's, moves those
 * that belong elsewhere, and notes where they are. A failure outside a transaction may leave a
 * document in both places. */
MUST_CHECK status_t move_misplaced(call_t *call, const dirty_docs_t *dirty);

#endif
