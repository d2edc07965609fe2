/* The server's open files. Each collection and each index takes one, and mongod aborts when it
 * runs out, so the library refuses first. */
#ifndef APPSHARD_CATALOG_OPEN_FILES_H
#define APPSHARD_CATALOG_OPEN_FILES_H

#include "server/call.h"

typedef struct {
    bool known; /* the user may not be allowed to ask, and mongos has no files to count */
    int64_t limit;
    int64_t used;
    int64_t connections;
} open_files_t;

open_files_t open_files_read(call_t *call);
int64_t open_files_per_collection(call_t *call, const layout_t *layout, const table_t *table);
bool open_files_check(call_t *call, int64_t collections, int64_t files);
/* Checks for all of a new layout, or for one period of it, so that it fails before its first
 * document and not at some later bucket. */
bool open_files_check_layout(call_t *call, const layout_t *layout);

#endif
