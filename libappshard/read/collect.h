/* Reads a whole result into memory, for the library's own reads of a bounded size. */
#ifndef APPSHARD_READ_COLLECT_H
#define APPSHARD_READ_COLLECT_H

#include "read/route.h"

/* Appends what a find with the set's filter and these options gives, in the call's arena. `opts`
 * may be NULL. After a failure, `docs` may hold the first results. */
MUST_CHECK status_t collect_docs(call_t *call, const collection_set_t *collections,
                                 const bson_t *opts, request_use_t use, docs_t *docs);

#endif
