/* Makes a catalog from a stored record, and compares its layout with the one in shard.ini. */
#ifndef APPSHARD_CATALOG_DECODE_H
#define APPSHARD_CATALOG_DECODE_H

#include "catalog/catalog.h"

/* Fills a new catalog from a copy of `stored`, which is NULL where no record exists. Only then does
 * `is_plain` count. After a failure the catalog is partly filled, and may only be released. */
MUST_CHECK status_t catalog_decode(call_t *call, const bson_t *stored, bool is_plain,
                                   catalog_t *catalog);

/* Returns in words how the call's stored layout differs from shard.ini, or NULL. */
const char *catalog_config_difference(call_t *call);
/* Fails unless shard.ini gives the stored layout, an earlier one or the next one. */
MUST_CHECK status_t catalog_check_fits_config(call_t *call);

/* Fails if the call's layout is the plain one. `what` names the refused work in the message. */
MUST_CHECK status_t catalog_check_adopted(call_t *call, const char *what);

/* The refusal for a record that cannot be decoded. */
RETURNS_FAILURE status_t catalog_damaged_record(call_t *call);

#endif
