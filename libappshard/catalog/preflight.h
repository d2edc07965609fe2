/* What is there before a layout is first recorded. */
#ifndef APPSHARD_CATALOG_PREFLIGHT_H
#define APPSHARD_CATALOG_PREFLIGHT_H

#include "server/call.h"

/* What a plain collection of the logical name has, and the layout must carry on. */
typedef struct ground {
    const bson_t *indexes;
    const bson_t *options;
} ground_t;

/* Fails where documents are stored under any name that the layout would take. */
bool ground_survey(call_t *call, ground_t *ground);
/* Fails where the layout cannot carry an index or an option of the collection. */
bool ground_read_plain(call_t *call, const char *name, const layout_t *layout, ground_t *ground);

bool ground_holds_documents(call_t *call, const char *name, bool *any);

#endif
