#ifndef APPSHARD_API_COLLECTION_H
#define APPSHARD_API_COLLECTION_H

#include "server/call.h"

struct appshard_collection {
    target_t target;            /* owns its names and a reference to its shard */
    mongoc_collection_t *plain; /* holds the concerns, and serves a collection that is unlisted */
    bson_t *last_error;
};

bool collection_is_listed(const appshard_collection_t *collection);
/* The handle's concerns; with the call's own read preference, if it has one. */
concerns_t collection_concerns(const appshard_collection_t *collection,
                               const mongoc_read_prefs_t *read_prefs);
concerns_t database_concerns(const mongoc_database_t *database,
                             const mongoc_read_prefs_t *read_prefs);
/* Points the handle at another name, as a rename does. */
void collection_retarget(appshard_collection_t *collection, const char *database, const char *name);
void collection_forget_last_error(appshard_collection_t *collection);

/* The options without those that call_take_options() takes. */
const bson_t *options_for_server(arena_t *arena, const bson_t *opts);

/* Ends a call: gives the caller its reply and its error. */
bool call_conclude(call_t *call, const bson_t *answer, bson_t *reply, bson_error_t *error);

/* Runs a read command, which it destroys, and gives the number at a path of the reply or -1. */
int64_t collection_count_by(appshard_collection_t *collection, bson_t *command, const char *path,
                            const bson_t *opts, const mongoc_read_prefs_t *read_prefs,
                            bson_t *reply, bson_error_t *error);

#endif
