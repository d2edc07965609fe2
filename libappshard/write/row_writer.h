/* Writes the rows of some log documents as they were last read. query_rows.c decides when. */
#ifndef APPSHARD_WRITE_ROW_WRITER_H
#define APPSHARD_WRITE_ROW_WRITER_H

#include "server/status.h"
#include "write/dirty_doc.h"

typedef struct {
    dirty_doc_t dirty;
    const bson_t *image; /* The copied fields as last read from the log; NULL if it is gone. */
} row_source_t;

typedef VEC(row_source_t) row_sources_t;

/* What writing rows has come upon. It starts zeroed. */
typedef struct {
    bool missed_row;          /* A row that `before` promised was not there. */
    bson_error_t unplaceable; /* Why some document can have no row, if there is such a one. */
} row_findings_t;

/* In every query table, this deletes each row from the partition that `before` names, if it no
 * longer belongs there, and upserts the row of each image. After a failure any part may be done. */
MUST_CHECK status_t row_writer_write(call_t *call, const row_sources_t *sources,
                                     row_findings_t *findings);

#endif
