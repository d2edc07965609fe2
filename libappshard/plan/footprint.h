/* Estimates how much of the server's cache a transaction needs for each document that it writes.
 *
 * The server may crawl for minutes before it gives up a transaction that is too large. A document's
 * size does not show that risk, because an index has a key for each element of an array. */
#ifndef APPSHARD_PLAN_FOOTPRINT_H
#define APPSHARD_PLAN_FOOTPRINT_H

#include "layout/layout.h"

typedef struct {
    size_t index_count;
    strings_t fields; /* The top-level field of each path of each index, repeats included. */
    bool indexes_all; /* A text index or a wildcard index may make keys of any part of it. */
} footprint_t;

/* `indexes` is the array of the program's own indexes. */
footprint_t footprint_of(arena_t *arena, const layout_t *layout, const bson_t *indexes);

size_t footprint_of_document(const footprint_t *footprint, const bson_t *doc);
/* Returns an expression with which the server computes about the same. */
const bson_t *footprint_expression(arena_t *arena, const footprint_t *footprint);
/* Returns what the update may add to each document's footprint. */
size_t footprint_of_update(const footprint_t *footprint, const bson_t *update);

#endif
