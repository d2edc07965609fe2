/* Checks the streaming writer's options, and divides its memory among its batches. */
#include "api/writer_options.h"

#include "base/doc.h"
#include "base/error.h"

enum {
    DEFAULT_BYTES = 64 << 20,
    MIN_BYTES = 64 << 10,
    DEFAULT_AGE_MILLISECONDS = 1000,
    MAX_AGE_MILLISECONDS = 86400000
};

static bool is_valid_option(const bson_t *opts, const bson_iter_t *option)
{
    const char *name = bson_iter_key(option);
    if (name_in(name, NAMES("maxBytes", "maxAgeMS"))) {
        return doc_int(opts, name) > 0;
    }
    return name_in(name, NAMES("ordered", "atomic", "shared")) && BSON_ITER_HOLDS_BOOL(option);
}

/* `bytes` must hold several batches, because one of each kind fills while others are being sent.
 * A batch is divided among the collections that it reaches. So the larger batches go to the log if
 * that has buckets or split values, and otherwise to the rows. Periods do not count, because the
 * documents of a stream are nearly all of the same one. */
static void divide_memory(size_t bytes, const layout_t *layout, writer_options_t *options)
{
    if (table_collections_per_period(layout_log(layout)) > 1) {
        options->log_batch_bytes = bytes / 5;
        options->row_batch_bytes = bytes / 8;
    } else {
        options->log_batch_bytes = bytes / 16;
        options->row_batch_bytes = bytes / 3;
    }
}

bool writer_options_parse(const bson_t *opts, const layout_t *layout, writer_options_t *options,
                          bson_error_t *error)
{
    DOC_EACH (option, opts) {
        if (!is_valid_option(opts, &option)) {
            return FAIL(error, APPSHARD_ERROR_REFUSED,
                        "the writer's option \"%s\" is unknown or has a bad value; it takes "
                        "maxBytes and maxAgeMS above 0, and ordered, atomic and shared as booleans",
                        bson_iter_key(&option));
        }
    }
    size_t bytes = DEFAULT_BYTES;
    if (doc_has(opts, "maxBytes")) {
        bytes = (size_t)BSON_MAX(doc_int(opts, "maxBytes"), MIN_BYTES);
    }
    int64_t age_milliseconds = DEFAULT_AGE_MILLISECONDS;
    if (doc_has(opts, "maxAgeMS")) {
        age_milliseconds = BSON_MIN(doc_int(opts, "maxAgeMS"), MAX_AGE_MILLISECONDS);
    }
    divide_memory(bytes, layout, options);
    options->max_age_microseconds = age_milliseconds * 1000;
    options->ordered = doc_flag(opts, "ordered");
    options->atomic = doc_flag(opts, "atomic");
    options->shared = doc_flag(opts, "shared");
    return true;
}
