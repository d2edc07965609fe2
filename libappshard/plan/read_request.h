/* A read request says what to ask of the server for a find or a pipeline, once its collections are
 * known. Making one does no I/O. */
#ifndef APPSHARD_PLAN_READ_REQUEST_H
#define APPSHARD_PLAN_READ_REQUEST_H

#include "plan/group_split.h"
#include "plan/operation.h"
#include "plan/parts.h"
#include "plan/stages.h"
#include "plan/union.h"

/* The field in which a part of a sorted find gives the top-level fields that the sort reads. */
#define SORT_FIELDS_FIELD "_appshard_sort"
/* The last field of a sized result, which has the size of the rest as the server sent it. */
#define SENT_SIZE_FIELD "_appshard_sent_size"

typedef enum {
    READ_FIND,     /* One find reads the only collection. */
    READ_PIPELINE, /* One aggregate reads all of the collections. */
    READ_CONCAT,   /* A find reads each collection in turn. It serves only unsorted reads. */
    /* A pipeline puts the ids in order, and finds then read the documents. It serves a sorted read
     * whose output only a find can produce. */
    READ_SORT_THEN_FIND,
    READ_IN_PARTS, /* A find or a count of very many collections is several of the above. */
} read_strategy_t;

typedef struct {
    bool in_transaction;
    /* In a transaction, the answer is small enough for one pipeline to read all collections. */
    bool is_small;
    bool in_facet; /* The read is a subpipeline inside a `$facet`. */
    bool tagged;   /* Each result gets SOURCE_FIELD. The projection must list what it keeps. */
    /* The server may answer from one of the layout's indexes alone. */
    bool may_have_covering_index;
    bool hint_may_omit_documents; /* The hinted index may leave documents out. */
    bool allows_parts;            /* The reader uses a stream, and so can take READ_IN_PARTS. */
    /* The reader takes the answer as one batch, and checks it for nulls. It needs a pipeline even
     * for one collection. */
    bool is_single_batch;
    bool with_sort_fields; /* Each result gets SORT_FIELDS_FIELD. */
    bool sized;            /* Each result gets SENT_SIZE_FIELD, which only a pipeline can add. */
} request_flags_t;

typedef struct {
    read_strategy_t strategy;
    collection_set_t collections;
    const operation_t *op;
    bool tagged;             /* The caller asked for SOURCE_FIELD in each result. */
    bool sized;              /* The stream must check and remove SENT_SIZE_FIELD. */
    const bson_t *find_opts; /* The options of each find that the strategy sends. */
    /* The server may answer from an index alone, which holds null for a missing field. So the
     * answer stands only if it has no null; otherwise ask again after
     * read_request_avoid_index_only(). */
    bool may_be_index_only;
    const bson_t *pipeline; /* It is NULL where the strategy sends only finds. */
    const bson_t *pipeline_opts;
    group_split_t groups; /* How the pipeline is split, if it is. */
    /* The window of a find on several collections, where a limit of 0 is none. Under READ_CONCAT
     * the reader must apply it itself. */
    int64_t skip;
    int64_t limit;
    bool malformed; /* An option is invalid, and the server should be asked for the error. */

    /* ---- For READ_IN_PARTS, where the reader applies the window too ---- */
    parts_t parts;
    request_flags_t part_flags;
    bool is_sorted;
    int time_direction; /* It is 0 unless the parts are in the order of the results. */
} read_request_t;

/* As time_direction(), but 0 for a window that needs all results. */
int window_time_direction(const collection_set_t *collections, const bson_t *sort, int64_t needed);
/* Returns the end of the request's window. */
int64_t read_request_needed(const read_request_t *request);
/* Returns the result of a count whose parts add up to `total`, or NULL where it has none. */
const bson_t *read_request_count_result(arena_t *arena, const read_request_t *request,
                                        int64_t total);

/* Returns the options that every read of one call shares. */
bson_t *shared_read_options(arena_t *arena, const bson_t *opts);

/* Fails with the refusal of something that only one collection can answer. `way_out` continues the
 * sentence that says what to do. */
bool read_request_refuse(bson_error_t *error, const char *what, const collection_set_t *collections,
                         const char *way_out);

/* Makes it a request in parts if its collections need that, and returns whether they do. `sort` is
 * NULL for a count. */
bool read_request_choose_parts(arena_t *arena, request_flags_t flags, const bson_t *sort,
                               read_request_t *request);

/* Replaces the request's filter with one that no index can answer alone; see
 * filter_reading_documents(). A pipeline that is built already does not change. */
void read_request_avoid_index_only(arena_t *arena, read_request_t *request);

/* Returns the command that answers the request. Where the strategy sends several, it is the
 * first. */
const bson_t *read_request_command(arena_t *arena, const read_request_t *request);

#endif
