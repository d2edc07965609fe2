/* Raw write commands, for many statements whose single fates do not matter. */
#ifndef APPSHARD_WRITE_SENDER_H
#define APPSHARD_WRITE_SENDER_H

#include "catalog/provision.h"

/* The statements of one command, which is sent whenever it is full. Any write error fails it. */
typedef struct {
    call_t *call;
    const destination_t *destination;
    const char *verb;
    const char *field;
    list_t statements;
    const bson_t *command_opts; /* or NULL */
    bool skips_duplicates;
    int64_t skipped;
    int64_t affected;
    int64_t upserted;
    bson_oid_t election; /* of the primary that last answered */
} sender_t;

sender_t sender_new(call_t *call, const destination_t *destination, const char *verb,
                    const char *field);
bool sender_add(sender_t *sender, const bson_t *statement);
bool sender_flush(sender_t *sender);

/* Inserts each destination's members, in as few round trips as the server allows. `docs` is
 * indexed by member. After a failure it is not known which are stored. */
bool send_to_many(call_t *call, const destination_t *destinations, size_t count,
                  const bson_t *const *docs, const bson_t *command_opts);

#endif
