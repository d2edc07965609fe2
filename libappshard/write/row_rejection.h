/* Predicts that a query table would reject a row. Without a transaction the log cannot take a
 * document back, so an insert that goes log first asks beforehand. It does no I/O. */
#ifndef APPSHARD_WRITE_ROW_REJECTION_H
#define APPSHARD_WRITE_ROW_REJECTION_H

#include "layout/layout.h"

/* Returns, in the arena, the write error with which an index of a query table would reject the
 * document's row; or NULL if none would. */
const bson_t *row_rejection_predict(arena_t *arena, const layout_t *layout, const bson_t *doc);

#endif
