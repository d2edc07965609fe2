/* Finds the layout that the documents lie in before an adoption. */
#ifndef APPSHARD_ADMIN_RESHARD_ADOPT_SOURCE_H
#define APPSHARD_ADMIN_RESHARD_ADOPT_SOURCE_H

#include "catalog/preflight.h"

/* Sets `source` to a layout that has only a log: the configured log if its collections hold
 * documents, and otherwise the plain collection under the logical name. `schema` gets the indexes
 * and options of that log. It fails if adopting it would leave documents behind. */
MUST_CHECK status_t adopt_find_source(call_t *call, layout_t *source, schema_t *schema);

#endif
