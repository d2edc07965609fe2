/* Writes the rows of some log documents as they were last read. query_rows.c decides when. */
#ifndef APPSHARD_WRITE_ROW_WRITER_H
#define APPSHARD_WRITE_ROW_WRITER_H

#include "layout/layout.h"
#include "write/row_source.h"

/* What writing rows has come upon. It starts zeroed. */
typedef struct {
    /* A row that should have been there was not, or may not have been. */
    bool missed_row;
    bson_error_t unplaceable; /* Why some document can have no row, if there is such a one. */
} row_findings_t;

/* In every query table, this deletes each row from the partition that `before` names, if it no
 * longer belongs there, and upserts the row of each image. It sets `has_failed` on each source that
 * it could not finish, and returns the first cause. Outside a transaction, one collection's failure
 * or one row's rejection does not stop the others. In one, a rejected row is a write error. */
MUST_CHECK status_t row_writer_write(call_t *call, const row_sources_t *sources,
                                     row_findings_t *findings);

/* Whether a row of the image belongs in a partition that `before` does not name. */
bool row_writer_reaches_new_partition(const layout_t *layout, const row_source_t *source);

#endif
