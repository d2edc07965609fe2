/* A layout's tables as the BSON that is stored. docs/storage.md describes it. */
#ifndef APPSHARD_LAYOUT_CODEC_H
#define APPSHARD_LAYOUT_CODEC_H

#include "layout/layout.h"

enum { STORAGE_FORMAT = 1 };

/* All that decides where a document goes, and nothing of policy, generation or state. */
bson_t *table_definition(arena_t *arena, const table_t *table);
/* The array of a record's `tables`: each shape with its generation and state. */
const bson_t *tables_encode(arena_t *arena, const layout_t *layout);
/* The stored tables, under the names and policy of the configured layout. They point into
 * `tables`. False when it is damaged. */
bool tables_decode(arena_t *arena, const bson_t *tables, const layout_t *configured,
                   layout_t *stored);
/* NULL when both store documents alike; otherwise how they differ, in words. */
const char *layouts_differ(arena_t *arena, const layout_t *stored, const layout_t *configured);

/* Whether both are there, and store documents alike. */
bool tables_alike(arena_t *arena, const table_t *left, const table_t *right);

#endif
