/* What a table that copies the log holds of a document. A query table holds a row, and the new log
 * of a reshard holds the whole document. */
#ifndef APPSHARD_ADMIN_VERIFY_TABLE_COPY_H
#define APPSHARD_ADMIN_VERIFY_TABLE_COPY_H

#include "layout/layout.h"

/* Returns the document itself, or its row. The row replaces the contents of `buffer`. */
const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer);

/* Returns the projection that keeps enough of a document to place it in the log and to make its
 * copies, or NULL if that takes all of it. */
const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies);

/* Whether each of the tables has a partition for the document. */
bool every_table_can_place(const tables_t *tables, const bson_t *doc);

#endif
