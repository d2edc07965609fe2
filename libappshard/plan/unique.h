/* Decides which table enforces a unique index.
 *
 * The server enforces a unique index within one collection. Documents with equal index keys are
 * sure to share a collection only if the index has every field of the table's partition key. Where
 * that fails for the log and holds for a query table, the index is a row constraint: the query
 * table has it too, and a row that it rejects aborts the transaction that wrote the document. */
#ifndef APPSHARD_PLAN_UNIQUE_H
#define APPSHARD_PLAN_UNIQUE_H

#include "layout/layout.h"

/* Whether the index asks the server to reject duplicates. */
bool index_is_unique(const bson_t *index);

/* Returns the query table for which the index is a row constraint, or NULL. */
const table_t *row_constraint_table(arena_t *arena, const layout_t *layout, const bson_t *index);
/* Returns those of the array's indexes that are row constraints of this table. */
const bson_t *row_constraints_of(arena_t *arena, const layout_t *layout, const table_t *table,
                                 const bson_t *indexes);

/* Which tables enforce the unique indexes of an array. */
typedef struct {
    bool has_row_constraints;
    bool has_log_constraints;
} unique_indexes_t;

unique_indexes_t unique_indexes_of(arena_t *arena, const layout_t *layout, const bson_t *indexes);

/* Fails with a refusal unless some table enforces the unique index. `options` are those of the
 * collection. */
bool unique_check(arena_t *arena, const layout_t *layout, const bson_t *options,
                  const bson_t *index, bson_error_t *error);

#endif
