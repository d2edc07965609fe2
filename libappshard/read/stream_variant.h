/* What a variant of stream provides. stream.c checks the layout around each variant's steps. */
#ifndef APPSHARD_READ_STREAM_VARIANT_H
#define APPSHARD_READ_STREAM_VARIANT_H

#include "catalog/cache.h"
#include "plan/read_request.h"
#include "server/cursor.h"

typedef struct stream stream_t;

typedef struct {
    size_t size; /* The size of the variant's own struct, which starts with a stream_t. */
    /* The variant sends further finds while it is read, and their collections may be gone. */
    bool sends_many_finds;
    /* The command that gave the answer has also shown that the layout is still the call's. */
    bool has_confirmed_layout;
    /* Runs once, before the first `next`. It may be NULL. */
    status_t (*start)(stream_t *stream);
    /* Sets `doc`, which is NULL on entry, unless the stream is at its end. */
    status_t (*next)(stream_t *stream, const bson_t **doc);
    /* Frees what the variant holds beside `cursor`. It may be NULL, and may run twice. */
    void (*close)(stream_t *stream);
} stream_variant_t;

typedef enum { STREAM_NEW, STREAM_OPEN, STREAM_ENDED } stream_state_t;

struct stream {
    const stream_variant_t *variant;
    call_t *call;
    read_request_t request;
    joins_t joins;
    server_cursor_t *cursor; /* The cursor that the variant is reading, or NULL. */
    stream_t *inner;         /* The stream that the variant is reading instead, or NULL. */
    stream_state_t state;
    bool has_more_batches; /* The first batch left the server's cursor open. */
};

/* Makes a stream of that variant, as stream_open() describes. */
stream_t *stream_new(call_t *call, const stream_variant_t *variant, const read_request_t *request,
                     const joins_t *joins);

/* The variants that stream_open_whole() chooses among, each in a file of its name. */
extern const stream_variant_t STREAM_FIND;
extern const stream_variant_t STREAM_PIPELINE;
extern const stream_variant_t STREAM_CONCAT;
extern const stream_variant_t STREAM_SORT_THEN_FIND;

#endif
