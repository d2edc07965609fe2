/* Writes that are the library's own business, and not a part of the caller's. */
#ifndef APPSHARD_CATALOG_METADATA_WRITE_H
#define APPSHARD_CATALOG_METADATA_WRITE_H

#include "catalog/destination.h"
#include "server/commands.h"

durability_t metadata_durability(const call_t *call);

/* Runs a write on the library's own documents or on a collection's definition, outside the caller's
 * session. The command must be safe to repeat, because an election or a broken connection makes
 * this send it again. The caller checks the reply for write errors. */
MUST_CHECK status_t metadata_write(call_t *call, const bson_t *command, const bson_t **reply);
/* Sends an insert, update or delete command through metadata_write(), and fails if the reply has a
 * write error. */
MUST_CHECK status_t metadata_write_documents(call_t *call, const bson_t *command);
/* Drops one collection or view, if it exists. */
MUST_CHECK status_t drop_physical(call_t *call, const char *name);
/* Renames a collection to `aside`, where no writer reaches it, and drops it if it is empty there.
 * Otherwise the caller must rescue its documents. It expects the UUID if the collection has one. */
MUST_CHECK status_t drop_if_empty_under(call_t *call, const destination_t *collection,
                                        const char *aside, bool *was_empty);

#endif
