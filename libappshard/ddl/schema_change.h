/* The create, collMod, createIndexes and dropIndexes commands on a logical collection.
 *
 * Each takes the same three steps. The server runs the command on a template, the record takes what
 * the server has made of it, and every physical collection is brought to the record.
 *
 * Only a new index can still fail on the documents. So it is first recorded as being built, which
 * gives it no TTL, and it is taken back unless every collection has got it. Several calls may build
 * one index at once. Each has its own entry in the record, and the first to succeed ends them all.
 */
#ifndef APPSHARD_DDL_SCHEMA_CHANGE_H
#define APPSHARD_DDL_SCHEMA_CHANGE_H

#include "server/status.h"

/* It starts again by itself when the layout changes. */
MUST_CHECK status_t schema_change_run(call_t *call, const bson_t *command, const bson_t **reply);

#endif
