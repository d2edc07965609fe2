/* Loads and reads clicks, through the driver or through the library. */
#include "store.h"

#include "terminal/terminal.h"

enum { PLAIN_BATCH_SIZE = 50000 };

store_t store_open(appshard_t *router, mongoc_client_t *client, const char *database,
                   const char *name)
{
    if (router) {
        return (store_t){.logical = appshard_get_collection(router, client, database, name)};
    }
    return (store_t){.plain = mongoc_client_get_collection(client, database, name)};
}

void store_close(const store_t *store)
{
    mongoc_collection_destroy(store->plain);
    appshard_collection_destroy(store->logical);
}

/* ---- Loading ---- */

static bool may_go_on(const load_t *load, int64_t next)
{
    return !load->progress || load->progress(next - load->first, load->context);
}

static bool insert_batch(mongoc_collection_t *collection, load_t *load, int64_t first,
                         bson_error_t *error)
{
    const size_t count = (size_t)BSON_MIN(PLAIN_BATCH_SIZE, load->end - first);
    bson_t **clicks = bson_malloc(count * sizeof(bson_t *));
    for (size_t i = 0; i < count; i++) {
        clicks[i] = bson_new();
        load->append(load->log, first + (int64_t)i, clicks[i]);
    }
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(false));
    const double start = monotonic_seconds();
    const bool ok = mongoc_collection_insert_many(collection, (const bson_t **)clicks, count, opts,
                                                  NULL, error);
    load->seconds += monotonic_seconds() - start;
    bson_destroy(opts);
    for (size_t i = 0; i < count; i++) {
        bson_destroy(clicks[i]);
    }
    bson_free((void *)clicks);
    return ok;
}

static bool load_in_batches(mongoc_collection_t *collection, load_t *load, bson_error_t *error)
{
    load->seconds = 0;
    for (int64_t first = load->first; first < load->end; first += PLAIN_BATCH_SIZE) {
        if (!may_go_on(load, first)) {
            return false;
        }
        if (!insert_batch(collection, load, first, error)) {
            return false;
        }
    }
    return true;
}

static bool add_to_writer(appshard_writer_t *writer, const load_t *load, bson_error_t *error)
{
    bson_t click = BSON_INITIALIZER;
    bool ok = true;
    for (int64_t number = load->first; ok && number < load->end; number++) {
        bson_reinit(&click);
        load->append(load->log, number, &click);
        ok = appshard_writer_add(writer, &click, 0, error);
        if (ok) {
            ok = may_go_on(load, number);
        }
    }
    bson_destroy(&click);
    return ok;
}

bool store_load(const store_t *store, mongoc_client_pool_t *pool, load_t *load, bson_error_t *error)
{
    if (store->plain) {
        return load_in_batches(store->plain, load, error);
    }
    const double start = monotonic_seconds();
    appshard_writer_t *writer = appshard_writer_new(store->logical, pool, NULL, error);
    if (!writer) {
        return false;
    }
    bool ok = add_to_writer(writer, load, error);
    if (ok) {
        ok = appshard_writer_flush(writer, NULL, error);
    }
    appshard_writer_destroy(writer);
    load->seconds = monotonic_seconds() - start;
    return ok;
}

bool store_insert(const store_t *store, const bson_t **clicks, size_t count, bson_error_t *error)
{
    if (count == 1) {
        return store->plain
                   ? mongoc_collection_insert_one(store->plain, clicks[0], NULL, NULL, error)
                   : appshard_collection_insert_one(store->logical, clicks[0], NULL, NULL, error);
    }
    return store->plain
               ? mongoc_collection_insert_many(store->plain, clicks, count, NULL, NULL, error)
               : appshard_collection_insert_many(store->logical, clicks, count, NULL, NULL, error);
}

/* ---- Reading ---- */

bson_t *narrow_find_options(void)
{
    return BCON_NEW("projection", "{", "_id", BCON_INT32(0), "uid", BCON_INT32(1), "ts",
                    BCON_INT32(1), "channel", BCON_INT32(1), "ad_id", BCON_INT32(1), "}");
}

bson_t *visitor_filter(const click_log_t *log, int64_t number)
{
    const visitor_t visitor = click_visitor(log, number);
    return BCON_NEW("uid", BCON_UTF8(visitor.text));
}

static uint64_t hash_bytes(const uint8_t *bytes, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        hash = hash * 1099511628211U + bytes[i];
    }
    return hash_u64(hash);
}

/* Hashes a row's fields, in any order. It leaves out `_id`, since each store makes its own. */
static uint64_t row_digest(const bson_t *row)
{
    uint64_t sum = 0;
    bson_iter_t field;
    bool has_field = bson_iter_init(&field, row) && bson_iter_next(&field);
    while (has_field) {
        const bool is_id = strcmp(bson_iter_key(&field), "_id") == 0;
        const uint32_t start = bson_iter_offset(&field);
        has_field = bson_iter_next(&field);
        /* The last field ends before the document's closing NUL. */
        const uint32_t end = has_field ? bson_iter_offset(&field) : row->len - 1;
        if (!is_id) {
            sum += hash_bytes(bson_get_data(row) + start, end - start);
        }
    }
    return hash_u64(sum);
}

static bool find_plain(mongoc_collection_t *collection, const bson_t *filter, const bson_t *opts,
                       uint64_t *digest, bson_error_t *error)
{
    mongoc_cursor_t *cursor = mongoc_collection_find_with_opts(collection, filter, opts, NULL);
    for (const bson_t *row; mongoc_cursor_next(cursor, &row);) {
        *digest += row_digest(row);
    }
    const bool ok = !mongoc_cursor_error(cursor, error);
    mongoc_cursor_destroy(cursor);
    return ok;
}

static bool find_logical(appshard_collection_t *collection, const bson_t *filter,
                         const bson_t *opts, uint64_t *digest, bson_error_t *error)
{
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(collection, filter, opts, NULL);
    for (const bson_t *row; appshard_cursor_next(cursor, &row);) {
        *digest += row_digest(row);
    }
    const bool ok = !appshard_cursor_error(cursor, error);
    appshard_cursor_destroy(cursor);
    return ok;
}

bool store_find(const store_t *store, const bson_t *filter, const bson_t *opts, uint64_t *digest,
                bson_error_t *error)
{
    *digest = 0;
    if (store->plain) {
        return find_plain(store->plain, filter, opts, digest, error);
    }
    return find_logical(store->logical, filter, opts, digest, error);
}

int64_t store_count(const store_t *store, bson_error_t *error)
{
    const bson_t everything = BSON_INITIALIZER;
    if (store->plain) {
        return mongoc_collection_count_documents(store->plain, &everything, NULL, NULL, NULL,
                                                 error);
    }
    return appshard_collection_count_documents(store->logical, &everything, NULL, NULL, NULL,
                                               error);
}

bson_t *store_report(const store_t *store, const bson_t *pipeline, bson_error_t *error)
{
    appshard_cursor_t *cursor =
        store->logical
            ? appshard_collection_aggregate(store->logical, MONGOC_QUERY_NONE, pipeline, NULL, NULL)
            : appshard_cursor_wrap(mongoc_collection_aggregate(store->plain, MONGOC_QUERY_NONE,
                                                               pipeline, NULL, NULL));
    bson_t *results = bson_new();
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc);) {
        bson_concat(results, doc);
    }
    if (appshard_cursor_error(cursor, error)) {
        bson_destroy(results);
        results = NULL;
    }
    appshard_cursor_destroy(cursor);
    return results;
}
