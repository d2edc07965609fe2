/* A place for clicks: a plain collection, which the driver alone serves, or a logical one. The demo
 * and the benchmark load and read both kinds through these functions. */
#ifndef CLICKLOG_STORE_H
#define CLICKLOG_STORE_H

#include "clicks.h"

#include <appshard.h>

/* The storage option that the library gives its own indexes. One collection gains from it too. */
#define SMALL_PAGES "allocation_size=512,leaf_page_max=2KB,leaf_key_max=1KB"

/* Exactly one of the two is set. */
typedef struct {
    mongoc_collection_t *plain;
    appshard_collection_t *logical;
} store_t;

/* A NULL router gives a plain collection. No I/O. */
store_t store_open(appshard_t *router, mongoc_client_t *client, const char *database,
                   const char *name);
void store_close(const store_t *store);

/* ---- Loading ---- */

typedef struct {
    const click_log_t *log;
    int64_t first; /* the clicks' numbers run from `first` up to, but without, `end` */
    int64_t end;
    void (*append)(const click_log_t *log, int64_t number, bson_t *doc);
    /* If set, it is told how many clicks are done. It may end the load by returning false, and then
     * sets the error itself. */
    bool (*progress)(int64_t done, void *context);
    void *context;
    double seconds; /* set by the load: how long it took */
} load_t;

/* Stores the clicks in the fastest way that the store has: large unordered batches for a plain
 * collection, and the streaming writer on `pool` for a logical one. The writer sends while clicks
 * are being made and a plain collection cannot, so its `seconds` leave out the making. After a
 * failure some of the clicks may be stored. */
bool store_load(const store_t *store, mongoc_client_pool_t *pool, load_t *load,
                bson_error_t *error);

/* One call of insert_one or insert_many. */
bool store_insert(const store_t *store, const bson_t **clicks, size_t count, bson_error_t *error);

/* ---- Reading ---- */

/* The options of a find of the four narrow fields, for bson_destroy(). */
bson_t *narrow_find_options(void);
/* A filter on the uid of this click, for bson_destroy(). */
bson_t *visitor_filter(const click_log_t *log, int64_t number);

/* Reads a find to its end. `digest` is a hash of the rows, which depends neither on their order nor
 * on that of their fields, nor on `_id`. It is 0 for no rows. */
bool store_find(const store_t *store, const bson_t *filter, const bson_t *opts, uint64_t *digest,
                bson_error_t *error);
/* Counts all documents. Returns -1 after a failure. */
int64_t store_count(const store_t *store, bson_error_t *error);
/* Returns the fields of all results of the pipeline in one document, for bson_destroy(); or NULL.
 */
bson_t *store_report(const store_t *store, const bson_t *pipeline, bson_error_t *error);

#endif
