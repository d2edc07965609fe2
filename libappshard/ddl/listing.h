#ifndef APPSHARD_DDL_LISTING_H
#define APPSHARD_DDL_LISTING_H

#include "server/call.h"

/* The listCollections command, with each logical collection in place of its physical ones. */
bool listing_run(call_t *call, const bson_t *command, const bson_t **reply);

#endif
