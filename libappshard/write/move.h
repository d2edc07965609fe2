/* Moves log documents to the collections that their partition keys name. */
#ifndef APPSHARD_WRITE_MOVE_H
#define APPSHARD_WRITE_MOVE_H

#include "server/status.h"
#include "write/dirty_doc.h"

/* All of the documents start in one collection. This sorts them by id, moves those that belong
 * elsewhere, and updates their `log_collection`. A failure outside a transaction may leave a
 * document in both places. */
MUST_CHECK status_t move_misplaced(call_t *call, dirty_docs_t *dirty);

#endif
