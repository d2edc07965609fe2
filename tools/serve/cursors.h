/* Runs a command on a link, and keeps track of any cursor that it opens, reads or kills. The
 * library or the server has the cursor itself. The front notes where, and in which session. */
#ifndef APPSHARD_SERVE_CURSORS_H
#define APPSHARD_SERVE_CURSORS_H

#include "serve/upstream.h"

/* `link` is that of the request's transaction, or NULL for a request outside one. */
const bson_t *cursors_run(const exchange_t *exchange, link_t *link);

#endif
