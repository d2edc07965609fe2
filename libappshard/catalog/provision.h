/* Makes physical collections, with their options and indexes, before anything is stored in them. */
#ifndef APPSHARD_CATALOG_PROVISION_H
#define APPSHARD_CATALOG_PROVISION_H

#include "catalog/destination.h"

typedef enum {
    PROVISION_PINNED,   /* no I/O for what is known: the write will carry destination_pin() */
    PROVISION_VERIFIED, /* asks the server: for a write that cannot carry a pin */
    PROVISION_REINDEX,  /* also makes whatever index an existing collection lacks */
} provision_mode_t;

bool provision(call_t *call, destination_t *destinations, size_t count, provision_mode_t mode);
#endif
