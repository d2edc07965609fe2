/* What is there before a layout is first recorded. */
#ifndef APPSHARD_CATALOG_PREFLIGHT_H
#define APPSHARD_CATALOG_PREFLIGHT_H

#include "server/call.h"

/* What a plain collection of the logical name has, and the layout must carry on. */
typedef struct existing_schema {
    const bson_t *indexes;
    const bson_t *options;
} existing_schema_t;

/* Fails where documents are stored under any name that the layout would take. */
bool preflight_check(call_t *call, existing_schema_t *existing_schema);
/* Fails where the layout cannot carry an index or an option of the collection. */
bool preflight_read_schema(call_t *call, const char *name, const layout_t *layout,
                           existing_schema_t *existing_schema);

bool collection_has_documents(call_t *call, const char *name, bool *any);

#endif
