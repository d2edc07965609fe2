#ifndef APPSHARD_WRITE_INSERT_H
#define APPSHARD_WRITE_INSERT_H

#include "write/write.h"

/* Stores the write's statements from `first` up to `end`, which are all inserts. */
bool insert_run(call_t *call, const write_t *write, size_t first, size_t end,
                write_result_t *outcome);

/* The document itself if it has an `_id`; otherwise a copy that starts with a new one. */
const bson_t *insert_with_id(arena_t *arena, const bson_t *doc, bool *generated);

#endif
