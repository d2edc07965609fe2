/* The cursors of raw commands, between one command and the next. It is thread-safe. */
#ifndef APPSHARD_API_OPEN_CURSORS_H
#define APPSHARD_API_OPEN_CURSORS_H

#include "appshard.h"

/* One of the two members is set. */
typedef struct {
    appshard_cursor_t *cursor; /* One of the library's own. */
    char *collection;          /* The physical collection of one of the server's. */
} open_cursor_t;

/* Takes over the entry. One that is never taken is kept for at least half an hour. */
void open_cursors_put(int64_t id, open_cursor_t entry);
/* Removes the entry, which the caller then owns. It is zeroed if the id is not known. */
open_cursor_t open_cursors_take(int64_t id);
bool open_cursors_has_own(int64_t id);
/* Destroys the cursors that hold this router. */
void open_cursors_forget(const appshard_t *router);

#endif
