/* The listCollections and listIndexes commands, which show logical collections. */
#ifndef APPSHARD_DDL_LISTING_H
#define APPSHARD_DDL_LISTING_H

#include "server/status.h"

/* Lists each logical collection in place of its physical ones, all in the first batch. */
MUST_CHECK status_t listing_run(call_t *call, const bson_t *command, const bson_t **reply);
/* Lists the program's indexes, without the layout's own. */
MUST_CHECK status_t indexes_list(call_t *call, const bson_t *command, const bson_t **reply);

#endif
