/* Which physical collection each open cursor of a raw command is on. */
#ifndef APPSHARD_API_OPEN_CURSORS_H
#define APPSHARD_API_OPEN_CURSORS_H

#include "catalog/router.h"

void open_cursors_put(binding_t *binding, int64_t id, const char *collection);
/* Forgets the cursor, and gives its collection; NULL if it is not known. */
const char *open_cursors_take(scratch_t *scratch, binding_t *binding, int64_t id);

#endif
