/* The calls that driver 2 dropped, each an adapter onto its successor. */
#include "api/collection.h"
#include "api/command.h"
#include "api/cursor.h"
#include "api/write.h"

#if MONGOC_MAJOR_VERSION < 2
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void append_flags(bson_t *opts, mongoc_query_flags_t flags)
{
    static const struct {
        mongoc_query_flags_t flag;
        const char *option;
    } OPTIONS[] = {
        {MONGOC_QUERY_TAILABLE_CURSOR, "tailable"},
        {MONGOC_QUERY_NO_CURSOR_TIMEOUT, "noCursorTimeout"},
        {MONGOC_QUERY_AWAIT_DATA, "awaitData"},
        {MONGOC_QUERY_EXHAUST, "exhaust"},
        {MONGOC_QUERY_PARTIAL, "allowPartialResults"},
    };
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (HAS_FLAG(flags, OPTIONS[i].flag)) {
            BSON_APPEND_BOOL(opts, OPTIONS[i].option, true);
        }
    }
}

/* {$query: filter, $orderby: ...} is the old way to give options. False if it is mixed with fields.
 */
static bool append_modifiers(bson_t *opts, const bson_t *query)
{
    DOC_EACH (field, query) {
        const char *name = bson_iter_key(&field);
        if (name[0] != '$') {
            return false;
        }
        if (!iter_is(&field, "$query")) {
            const char *renamed = iter_is(&field, "$showDiskLoc") ? "showRecordId" : name + 1;
            bson_append_iter(opts, iter_is(&field, "$orderby") ? "sort" : renamed, -1, &field);
        }
    }
    return true;
}

appshard_cursor_t *appshard_collection_find(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, uint32_t skip,
                                            uint32_t limit, uint32_t batch_size,
                                            const bson_t *query, const bson_t *fields,
                                            const mongoc_read_prefs_t *read_prefs)
{
    arena_t arena = {0};
    bson_t *opts = arena_doc(&arena);
    const bool wrapped = doc_has(query, "$query");
    const bson_t *filter = wrapped ? doc_child(&arena, query, "$query") : query;
    appshard_cursor_t *cursor;
    /* A query that is badly wrapped makes the driver's cursor fail before any I/O. */
    if (!collection_is_listed(collection) ||
        (wrapped && (!filter || !append_modifiers(opts, query)))) {
        cursor = appshard_cursor_wrap(mongoc_collection_find(
            collection->plain, flags, skip, limit, batch_size, query, fields, read_prefs));
    } else {
        append_flags(opts, flags);
        if (!doc_is_empty(fields)) {
            BSON_APPEND_DOCUMENT(opts, "projection", fields);
        }
        if (skip > 0) {
            BSON_APPEND_INT64(opts, "skip", skip);
        }
        cursor = appshard_collection_find_with_opts(collection, filter, opts, read_prefs);
        if (limit != 0) {
            appshard_cursor_set_limit(cursor, (int32_t)limit);
        }
        appshard_cursor_set_batch_size(cursor, batch_size);
    }
    arena_free(&arena);
    return cursor;
}

appshard_cursor_t *appshard_collection_command(appshard_collection_t *collection,
                                               mongoc_query_flags_t flags, uint32_t skip,
                                               uint32_t limit, uint32_t batch_size,
                                               const bson_t *command, const bson_t *fields,
                                               const mongoc_read_prefs_t *read_prefs)
{
    const target_t *target = &collection->target;
    if (!command_is_routed(target->router, target->database, command)) {
        return appshard_cursor_wrap(mongoc_collection_command(
            collection->plain, flags, skip, limit, batch_size, command, fields, read_prefs));
    }
    return cursor_for_command(target, collection_concerns(collection, read_prefs), command);
}

int64_t appshard_collection_count_with_opts(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, const bson_t *query,
                                            int64_t skip, int64_t limit, const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs,
                                            bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_count_with_opts(collection->plain, flags, query, skip, limit, opts,
                                                 read_prefs, error);
    }
    bson_t *command = BCON_NEW("count", BCON_UTF8(collection->target.name));
    if (query) {
        BSON_APPEND_DOCUMENT(command, "query", query);
    }
    if (limit != 0) {
        BSON_APPEND_INT64(command, "limit", limit);
    }
    if (skip != 0) {
        BSON_APPEND_INT64(command, "skip", skip);
    }
    return collection_count_by(collection, command, "n", opts, read_prefs, NULL, error);
}

int64_t appshard_collection_count(appshard_collection_t *collection, mongoc_query_flags_t flags,
                                  const bson_t *query, int64_t skip, int64_t limit,
                                  const mongoc_read_prefs_t *read_prefs, bson_error_t *error)
{
    return appshard_collection_count_with_opts(collection, flags, query, skip, limit, NULL,
                                               read_prefs, error);
}

bool appshard_collection_insert_bulk(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                     const bson_t **documents, uint32_t n_documents,
                                     const mongoc_write_concern_t *write_concern,
                                     bson_error_t *error)
{
    if (!collection_is_listed(collection)) {
        return mongoc_collection_insert_bulk(collection->plain, flags, documents, n_documents,
                                             write_concern, error);
    }
    bson_t *opts =
        BCON_NEW("ordered", BCON_BOOL(!HAS_FLAG(flags, MONGOC_INSERT_CONTINUE_ON_ERROR)));
    if (HAS_FLAG(flags, MONGOC_INSERT_NO_VALIDATE)) {
        BSON_APPEND_BOOL(opts, "validate", false);
    }
    const bool ok = write_in_old_style(
        collection,
        &(typed_write_t){MODEL_INSERT, NULL, documents, n_documents, opts, REPLY_LEGACY},
        write_concern, error);
    bson_destroy(opts);
    return ok;
}

bool appshard_collection_save(appshard_collection_t *collection, const bson_t *document,
                              const mongoc_write_concern_t *write_concern, bson_error_t *error)
{
    bson_iter_t id;
    if (!doc_find(document, "_id", &id)) {
        return appshard_collection_insert(collection, MONGOC_INSERT_NONE, document, write_concern,
                                          error);
    }
    bson_t *selector = BCON_NEW("_id", BCON_ITER(&id));
    const bool ok =
        write_model_check(&(write_model_t){.kind = MODEL_INSERT, .document = document}, error) &&
        appshard_collection_update(
            collection,
            (mongoc_update_flags_t)((unsigned)MONGOC_UPDATE_UPSERT | MONGOC_UPDATE_NO_VALIDATE),
            selector, document, write_concern, error);
    bson_destroy(selector);
    return ok;
}

bool appshard_collection_delete(appshard_collection_t *collection, mongoc_delete_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error)
{
    return appshard_collection_remove(collection, (mongoc_remove_flags_t)flags, selector,
                                      write_concern, error);
}

const bson_t *appshard_collection_get_last_error(const appshard_collection_t *collection)
{
    return collection_is_listed(collection) ? collection->last_error
                                            : mongoc_collection_get_last_error(collection->plain);
}

appshard_bulk_operation_t *
appshard_collection_create_bulk_operation(appshard_collection_t *collection, bool ordered,
                                          const mongoc_write_concern_t *write_concern)
{
    bson_t *opts = BCON_NEW("ordered", BCON_BOOL(ordered));
    appshard_bulk_operation_t *bulk =
        appshard_collection_create_bulk_operation_with_opts(collection, opts);
    if (write_concern) {
        appshard_bulk_operation_set_write_concern(bulk, write_concern);
    }
    bson_destroy(opts);
    return bulk;
}

static void append_geo_options(bson_t *index, const mongoc_index_opt_geo_t *geo)
{
    const mongoc_index_opt_geo_t *usual = mongoc_index_opt_geo_get_default();
    if (geo->twod_sphere_version != usual->twod_sphere_version) {
        BSON_APPEND_INT32(index, "2dsphereIndexVersion", geo->twod_sphere_version);
    }
    if (geo->twod_bits_precision != usual->twod_bits_precision) {
        BSON_APPEND_INT32(index, "bits", geo->twod_bits_precision);
    }
    if (geo->twod_location_min != usual->twod_location_min) {
        BSON_APPEND_DOUBLE(index, "min", geo->twod_location_min);
    }
    if (geo->twod_location_max != usual->twod_location_max) {
        BSON_APPEND_DOUBLE(index, "max", geo->twod_location_max);
    }
    if (geo->haystack_bucket_size != usual->haystack_bucket_size) {
        BSON_APPEND_DOUBLE(index, "bucketSize", geo->haystack_bucket_size);
    }
}

static void append_index_options(bson_t *index, const mongoc_index_opt_t *opt)
{
    const mongoc_index_opt_t *usual = mongoc_index_opt_get_default();
    const struct {
        const char *name;
        bool flag;
        const char *text;
        const bson_t *doc;
    } options[] = {
        {"background", .flag = opt->background},
        {"unique", .flag = opt->unique},
        {"dropDups", .flag = opt->drop_dups},
        {"sparse", .flag = opt->sparse},
        {"default_language", .text = opt->default_language},
        {"language_override", .text = opt->language_override},
        {"weights", .doc = opt->weights},
        {"partialFilterExpression", .doc = opt->partial_filter_expression},
        {"collation", .doc = opt->collation},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].flag) {
            BSON_APPEND_BOOL(index, options[i].name, true);
        } else if (options[i].text) {
            BSON_APPEND_UTF8(index, options[i].name, options[i].text);
        } else if (options[i].doc) {
            BSON_APPEND_DOCUMENT(index, options[i].name, options[i].doc);
        }
    }
    if (opt->expire_after_seconds != usual->expire_after_seconds) {
        BSON_APPEND_INT32(index, "expireAfterSeconds", opt->expire_after_seconds);
    }
    if (opt->v != usual->v) {
        BSON_APPEND_INT32(index, "v", opt->v);
    }
    if (opt->geo_options) {
        append_geo_options(index, opt->geo_options);
    }
    if (opt->storage_options && opt->storage_options->type == MONGOC_INDEX_STORAGE_OPT_WIREDTIGER) {
        BCON_APPEND(index, "storageEngine", "{", "wiredTiger", "{", "configString",
                    BCON_UTF8(((const mongoc_index_opt_wt_t *)opt->storage_options)->config_str),
                    "}", "}");
    }
}

bool appshard_collection_create_index_with_opts(appshard_collection_t *collection,
                                                const bson_t *keys, const mongoc_index_opt_t *opt,
                                                const bson_t *opts, bson_t *reply,
                                                bson_error_t *error)
{
    opt = opt ? opt : mongoc_index_opt_get_default();
    char *name = opt->name ? bson_strdup(opt->name) : mongoc_collection_keys_to_index_string(keys);
    bool ok;
    if (!name || !collection_is_listed(collection)) { /* without a name it fails before any I/O */
        ok = mongoc_collection_create_index_with_opts(collection->plain, keys, opt, opts, reply,
                                                      error);
    } else {
        bson_t *index = BCON_NEW("key", BCON_DOCUMENT(keys), "name", BCON_UTF8(name));
        append_index_options(index, opt);
        bson_t *command = BCON_NEW("createIndexes", BCON_UTF8(collection->target.name), "indexes",
                                   "[", BCON_DOCUMENT(index), "]");
        ok = appshard_collection_write_command_with_opts(collection, command, opts, reply, error);
        bson_destroy(command);
        bson_destroy(index);
    }
    bson_free(name);
    return ok;
}

bool appshard_collection_create_index(appshard_collection_t *collection, const bson_t *keys,
                                      const mongoc_index_opt_t *opt, bson_error_t *error)
{
    bson_t reply;
    const bool ok =
        appshard_collection_create_index_with_opts(collection, keys, opt, NULL, &reply, error);
    bson_destroy(&reply);
    return ok;
}

bool appshard_collection_ensure_index(appshard_collection_t *collection, const bson_t *keys,
                                      const mongoc_index_opt_t *opt, bson_error_t *error)
{
    return appshard_collection_create_index(collection, keys, opt, error);
}

appshard_cursor_t *appshard_collection_find_indexes(appshard_collection_t *collection,
                                                    bson_error_t *error)
{
    appshard_cursor_t *cursor = appshard_collection_find_indexes_with_opts(collection, NULL);
    (void)appshard_cursor_error(cursor, error);
    return cursor;
}

static bool inspect(appshard_collection_t *collection, const char *name, const bson_t *options,
                    const mongoc_read_prefs_t *read_prefs, bson_t *reply, bson_error_t *error)
{
    bson_t *command = BCON_NEW(BCON_UTF8(name), BCON_UTF8(collection->target.name));
    doc_append_except(command, options, NAMES(name));
    const bool ok =
        appshard_collection_command_simple(collection, command, read_prefs, reply, error);
    bson_destroy(command);
    return ok;
}

/* The driver rejects such an option before any I/O. */
static bool has_other_type(const bson_t *options, const char *name, bson_type_t type)
{
    return doc_has(options, name) && doc_value(options, name).value_type != type;
}

bool appshard_collection_stats(appshard_collection_t *collection, const bson_t *options,
                               bson_t *reply, bson_error_t *error)
{
    if (has_other_type(options, "scale", BSON_TYPE_INT32)) {
        return mongoc_collection_stats(collection->plain, options, reply, error);
    }
    return inspect(collection, "collStats", options, appshard_collection_get_read_prefs(collection),
                   reply, error);
}

bool appshard_collection_validate(appshard_collection_t *collection, const bson_t *options,
                                  bson_t *reply, bson_error_t *error)
{
    if (has_other_type(options, "full", BSON_TYPE_BOOL)) {
        return mongoc_collection_validate(collection->plain, options, reply, error);
    }
    return inspect(collection, "validate", options, NULL, reply, error);
}

bool appshard_cursor_is_alive(const appshard_cursor_t *cursor)
{
    return appshard_cursor_more((appshard_cursor_t *)cursor);
}

appshard_cursor_t *appshard_cursor_new_from_command_reply(mongoc_client_t *client, bson_t *reply,
                                                          uint32_t server_id)
{
    return appshard_cursor_wrap(mongoc_cursor_new_from_command_reply(client, reply, server_id));
}

void appshard_bulk_operation_delete(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    appshard_bulk_operation_remove(bulk, selector);
}

void appshard_bulk_operation_delete_one(appshard_bulk_operation_t *bulk, const bson_t *selector)
{
    appshard_bulk_operation_remove_one(bulk, selector);
}

void appshard_bulk_operation_set_hint(appshard_bulk_operation_t *bulk, uint32_t server_id)
{
    appshard_bulk_operation_set_server_id(bulk, server_id);
}

uint32_t appshard_bulk_operation_get_hint(const appshard_bulk_operation_t *bulk)
{
    return appshard_bulk_operation_get_server_id(bulk);
}

#endif
