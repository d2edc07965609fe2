/* The index functions that driver 2 dropped. Each is an adapter onto its successor. */
#include "api/collection.h"

#if MONGOC_MAJOR_VERSION < 2
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void append_geo_options(bson_t *index, const mongoc_index_opt_geo_t *geo)
{
    const mongoc_index_opt_geo_t *defaults = mongoc_index_opt_geo_get_default();
    if (geo->twod_sphere_version != defaults->twod_sphere_version) {
        BSON_APPEND_INT32(index, "2dsphereIndexVersion", geo->twod_sphere_version);
    }
    if (geo->twod_bits_precision != defaults->twod_bits_precision) {
        BSON_APPEND_INT32(index, "bits", geo->twod_bits_precision);
    }
    if (geo->twod_location_min != defaults->twod_location_min) {
        BSON_APPEND_DOUBLE(index, "min", geo->twod_location_min);
    }
    if (geo->twod_location_max != defaults->twod_location_max) {
        BSON_APPEND_DOUBLE(index, "max", geo->twod_location_max);
    }
    if (geo->haystack_bucket_size != defaults->haystack_bucket_size) {
        BSON_APPEND_DOUBLE(index, "bucketSize", geo->haystack_bucket_size);
    }
}

/* Appends, as the driver does, each option that differs from its default. */
static void append_index_options(bson_t *index, const mongoc_index_opt_t *opt)
{
    const mongoc_index_opt_t *defaults = mongoc_index_opt_get_default();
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
    if (opt->expire_after_seconds != defaults->expire_after_seconds) {
        BSON_APPEND_INT32(index, "expireAfterSeconds", opt->expire_after_seconds);
    }
    if (opt->v != defaults->v) {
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
    if (!opt) {
        opt = mongoc_index_opt_get_default();
    }
    char *name = opt->name ? bson_strdup(opt->name) : mongoc_collection_keys_to_index_string(keys);
    /* The driver rejects keys that give no name before any I/O, so it is left to say so. */
    if (!name || !collection_intercepts_writes(collection)) {
        bson_free(name);
        return mongoc_collection_create_index_with_opts(collection->driver, keys, opt, opts, reply,
                                                        error);
    }
    bson_t *index = BCON_NEW("key", BCON_DOCUMENT(keys), "name", BCON_UTF8(name));
    append_index_options(index, opt);
    bson_t *command = BCON_NEW("createIndexes", BCON_UTF8(collection->target.name), "indexes", "[",
                               BCON_DOCUMENT(index), "]");
    const bool succeeded =
        appshard_collection_write_command_with_opts(collection, command, opts, reply, error);
    bson_destroy(command);
    bson_destroy(index);
    bson_free(name);
    return succeeded;
}

bool appshard_collection_create_index(appshard_collection_t *collection, const bson_t *keys,
                                      const mongoc_index_opt_t *opt, bson_error_t *error)
{
    bson_t reply;
    const bool succeeded =
        appshard_collection_create_index_with_opts(collection, keys, opt, NULL, &reply, error);
    bson_destroy(&reply);
    return succeeded;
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

#endif
