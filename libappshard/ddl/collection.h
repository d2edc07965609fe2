/* Commands on a logical collection as a whole. It exists when any collection of its log does. */
#ifndef APPSHARD_DDL_COLLECTION_H
#define APPSHARD_DDL_COLLECTION_H

#include "plan/union.h"
#include "server/call.h"

bool ddl_create(call_t *call, const bson_t *command, const bson_t **reply);
bool ddl_modify(call_t *call, const bson_t *command, const bson_t **reply);
bool ddl_drop(call_t *call, const bson_t *command, const bson_t **reply);

/* Checks that the call may change the collection, and reads the record anew. */
bool ddl_begin(call_t *call, const bson_t *command);
/* The collections of the table that was opened. */
bool ddl_existing(call_t *call, collection_set_t *existing);
/* The first of them; with none, one that the server will find absent. */
const char *ddl_first(call_t *call, const collection_set_t *existing);
bool ddl_make_first_partition(call_t *call);

/* The command, for another collection. */
bson_t *command_on(arena_t *arena, const bson_t *command, const char *collection);

/* Drops one collection or view, if it is there. */
bool drop_physical(call_t *call, const char *name);

/* Drops what inventory_leftovers() gives. */
bool drop_leftovers(call_t *call, const strings_t *names, bool only_retired);

#endif
