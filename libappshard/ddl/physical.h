/* What the DDL commands share: finding, making and dropping a table's physical collections. */
#ifndef APPSHARD_DDL_PHYSICAL_H
#define APPSHARD_DDL_PHYSICAL_H

#include "plan/collection_set.h"
#include "plan/schema.h"
#include "server/status.h"

/* Checks that the call may change the collection, and reads the record anew. */
MUST_CHECK status_t ddl_begin(call_t *call, const bson_t *command);
/* Suspends the time limit. A call that has one first waits for the collections' locks under it. */
MUST_CHECK status_t ddl_settle_time_limit(call_t *call);
/* Returns the program's schema as it is now. Other clients can change a log that has the logical
 * name, so what that collection has is added to what the record says. It fails with
 * FAILURE_OVERTAKEN if the record has changed meanwhile. */
MUST_CHECK status_t ddl_present_schema(call_t *call, schema_t *schema);

/* Lists the existing collections of the table that the call has opened. */
MUST_CHECK status_t ddl_existing(call_t *call, collection_set_t *existing);
/* Returns the first of them. If there is none, it returns a name that the server finds absent. */
const char *ddl_first(call_t *call, const collection_set_t *existing);
MUST_CHECK status_t ddl_make_first_partition(call_t *call);

/* Returns a copy of the command that names another collection. */
bson_t *command_on(arena_t *arena, const bson_t *command, const char *collection);

enum { NO_TIME_LIMIT = 0 };

/* Waits for the open transactions that have used the collection, if it exists. It fails
 * with SERVER_MAX_TIME_MS_EXPIRED after so long. */
MUST_CHECK status_t await_exclusive_lock(call_t *call, const char *name, int32_t milliseconds);
/* The same for one that may be absent, as it seems while a transaction is making it. Only on a
 * replica set does a transaction make one, so elsewhere this does nothing. A NULL name stands for
 * any collection of the layout. */
MUST_CHECK status_t await_making_transactions(call_t *call, const char *name, int32_t milliseconds);
/* Sends a drop or a rename of the named collection, if that exists, for the holder of the record's
 * lock. It keeps the lock alive, and the command does nothing if it comes after the lock has ended.
 * With `reply` it is the caller's own command, and goes to `database`. */
MUST_CHECK status_t run_under_lock(call_t *call, const char *name, const char *database,
                                   bson_t *command, const bson_t **reply);
MUST_CHECK status_t drop_under_lock(call_t *call, const char *name);
/* Drops what inventory_leftovers() gives. */
MUST_CHECK status_t drop_leftovers(call_t *call, const strings_t *names, bool only_retired);

/* Comes before commands that take a collection's exclusive lock. Such a command would wait for the
 * transaction of a writer that has died, and every later write would wait for the command. */
void ddl_clear_the_way(call_t *call);
/* Drops the layout's own indexes from a collection that has left its layout. */
MUST_CHECK status_t indexes_drop_own(call_t *call, const char *collection);

#endif
