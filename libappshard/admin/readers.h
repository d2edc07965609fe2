/* Tells whether anyone may still read collections that have left the layout and the view.
 *
 * A drop kills each cursor that reads the collection, and with it a dump. The server tells which
 * collection a cursor began on, and its command. So a reader is a cursor on one of these
 * collections, or a pipeline that names the logical collection and was running when they left.
 * mongodump counts for as long as it is connected, because it lists all collections first and opens
 * its cursors later. */
#ifndef APPSHARD_ADMIN_READERS_H
#define APPSHARD_ADMIN_READERS_H

#include "server/status.h"

/* It starts zeroed, but for the first two members. */
typedef struct {
    call_t *call;
    strings_t collections;

    /* What the last look has found. */
    bool has_any;
    bool has_dump;
    bool sees_only_own; /* The user lacks the right `inprog`, and so sees no other user's. */

    int64_t looks;
    strings_t earlier;     /* The pipelines that were running when the collections left. */
    bool has_opening_call; /* One of those had no cursor yet, so any new cursor may be its. */
} readers_t;

/* Asks every server that the client knows. A cursor that changes hands can be missed once. */
void readers_look(readers_t *readers);

#endif
