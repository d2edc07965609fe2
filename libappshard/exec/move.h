/* Moves a log document to the collection where it now belongs. */
#ifndef APPSHARD_EXEC_MOVE_H
#define APPSHARD_EXEC_MOVE_H

#include "exec/rows.h"

/* Moves those that lie in the wrong collection, and notes where each is now. All start in the
 * same one. The copy is stored before the original is removed. */
bool move_misplaced(call_t *call, follows_t *follows);

#endif
