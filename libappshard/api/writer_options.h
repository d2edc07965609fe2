/* The options of appshard_writer_new(), and the limits that follow from them. */
#ifndef APPSHARD_API_WRITER_OPTIONS_H
#define APPSHARD_API_WRITER_OPTIONS_H

#include "layout/layout.h"

typedef struct {
    /* A batch is due when it has the size for its kind, or its oldest document has the age. */
    size_t log_batch_bytes;
    size_t row_batch_bytes;
    int64_t max_age_microseconds;

    bool ordered; /* The writer stops at its first failure. */
    bool atomic;  /* Each log batch is stored with its rows, in one transaction. */
    bool shared;  /* Any thread of the program may use the writer. */
} writer_options_t;

/* `opts` may be NULL. An option that is unknown or has a bad value is refused. */
bool writer_options_parse(const bson_t *opts, const layout_t *layout, writer_options_t *options,
                          bson_error_t *error);

#endif
