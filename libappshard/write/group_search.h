/* Finds a document for each statement of a guarded group, with one read for all of them. */
#ifndef APPSHARD_WRITE_GROUP_SEARCH_H
#define APPSHARD_WRITE_GROUP_SEARCH_H

#include "write/change.h"

/* Adds a change for each of the first statements. They end before the first statement whose
 * document is not certain. `missed_filters` gets the filters that the unit must find no match for.
 */
MUST_CHECK status_t group_search(call_t *call, const modification_t *statements, size_t count,
                                 changes_t *changes, list_t *missed_filters);

#endif
