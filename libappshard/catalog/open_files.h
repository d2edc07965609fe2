/* The server's limit on open files. Each collection and each index is a file, and mongod aborts
 * when it runs out of them, so the library refuses first. */
#ifndef APPSHARD_CATALOG_OPEN_FILES_H
#define APPSHARD_CATALOG_OPEN_FILES_H

#include "layout/layout.h"
#include "server/status.h"

typedef struct {
    bool known; /* The user may lack the right to ask, and mongos has no files to count. */
    int64_t limit;
    int64_t used;
    int64_t connections;
} open_files_t;

open_files_t open_files_read(call_t *call);
int64_t open_files_per_collection(call_t *call, const layout_t *layout, const table_t *table);

/* Fails if the server cannot open so many more files. `collections` is for the message. */
MUST_CHECK status_t open_files_check(call_t *call, int64_t collections, int64_t files);
/* Checks for every absent collection of a layout, or of one period of it. A layout that is too
 * large then fails before its first document, and not at some later bucket. */
MUST_CHECK status_t open_files_check_layout(call_t *call, const layout_t *layout);
/* Fails unless so many more files leave those that the coming week needs; see admission.h. */
MUST_CHECK status_t open_files_check_outside_window(call_t *call, const open_files_t *server,
                                                    int64_t files);

#endif
