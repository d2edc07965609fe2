/* Sends many statements as raw write commands, where their single results do not matter. */
#ifndef APPSHARD_WRITE_SENDER_H
#define APPSHARD_WRITE_SENDER_H

#include "catalog/destination.h"
#include "server/commands.h"

typedef enum { SEND_INSERTS, SEND_UPDATES, SEND_DELETES } sender_kind_t;

/* Gathers unordered statements for one collection, and sends them whenever a command is full. The
 * first write error fails it, and it is then not known which statements were applied. */
typedef struct {
    call_t *call;
    const destination_t *destination;
    sender_kind_t kind;
    list_t statements;

    /* The user of a sender may set these before the first statement. */
    const bson_t *command_opts;
    durability_t durability;
    bool skips_duplicates; /* A duplicate key is counted in `skipped`, and is no failure. */
    bool is_callers;       /* The statements are the caller's own, and so are their errors. */

    int64_t affected;
    int64_t upserted;
    int64_t skipped;
    bson_oid_t election; /* The election id of the primary that answered last. */
} sender_t;

sender_t sender_new(call_t *call, const destination_t *destination, sender_kind_t kind);
/* Copies one entry of the command's `documents`, `updates` or `deletes`. */
MUST_CHECK status_t sender_add(sender_t *sender, const bson_t *statement);
/* Adds the update that stores the document in place of whatever has its `_id`. */
MUST_CHECK status_t sender_add_replacement(sender_t *sender, const bson_t *doc);
/* Adds the delete of all that the filter matches. */
MUST_CHECK status_t sender_add_delete_many(sender_t *sender, const bson_t *filter);
MUST_CHECK status_t sender_flush(sender_t *sender);

/* Documents for several collections. */
typedef struct {
    const destination_t *destinations;
    size_t destination_count;
    const bson_t *const *docs; /* The list that each destination's `doc_indexes` refer to. */
    const bson_t *command_opts;
    bool is_callers; /* As in sender_t. */
} multi_insert_t;

/* Inserts them in as few round trips as the server allows. After a failure it is not known which
 * are stored. */
MUST_CHECK status_t send_multi_insert(call_t *call, const multi_insert_t *insert);

#endif
