/* Moves a log document to the collection where it now belongs. */
#ifndef APPSHARD_WRITE_MOVE_H
#define APPSHARD_WRITE_MOVE_H

#include "write/query_rows.h"

/* Moves those that lie in the wrong collection, and notes where each is now. All start in the
 * same one. The copy is stored before the original is removed. */
bool move_misplaced(call_t *call, dirty_docs_t *dirty);

#endif
