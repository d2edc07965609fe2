/* Checks what a database already holds before a layout is first recorded. */
#ifndef APPSHARD_CATALOG_PREFLIGHT_H
#define APPSHARD_CATALOG_PREFLIGHT_H

#include "layout/layout.h"
#include "plan/schema.h"
#include "server/status.h"

/* Fails with a refusal unless a layout can carry these options of `create`. */
MUST_CHECK status_t preflight_check_options(call_t *call, const bson_t *options);
/* Fails with a refusal unless the layout can carry one of the program's indexes on this deployment.
 * `options` are those of the collection. */
MUST_CHECK status_t preflight_check_index(call_t *call, const layout_t *layout,
                                          const bson_t *options, const bson_t *index);

/* Sets `is_plain` if documents are stored under the logical name, and `schema` is then empty.
 * Otherwise it gives the schema of an empty collection of that name, and fails if the layout cannot
 * carry that. It also fails if a table that was split by hand has the documents. */
MUST_CHECK status_t preflight_check(call_t *call, schema_t *schema, bool *is_plain);

/* Reads one collection's schema, which is empty if the collection is absent. */
MUST_CHECK status_t preflight_read_schema(call_t *call, const char *name, schema_t *schema);
/* Fails if a view of the program's reads the logical name, and would fail under the layout. */
MUST_CHECK status_t preflight_check_views(call_t *call, const layout_t *layout,
                                          const bson_t *options);
/* Appends the entries of the views that read the logical collection. */
MUST_CHECK status_t preflight_list_views(call_t *call, docs_t *views);

#endif
