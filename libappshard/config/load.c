/* The only I/O of the configuration: reading its file. */
#include "config/load.h"

#include "base/error.h"

#include <errno.h>

enum { MAX_CONFIG_BYTES = 1 << 20 };

static bool fail_to_read(const char *path, int error_number, bson_error_t *error)
{
    char reason[128];
    return FAIL(error, APPSHARD_ERROR_CONFIG, "cannot read %s: %s", path,
                bson_strerror_r(error_number, reason, sizeof reason));
}

/* The buffer holds one byte more than the limit, so that a longer file shows. */
static bool read_file(const char *path, uint8_t *buffer, size_t *length, bson_error_t *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return fail_to_read(path, errno, error);
    }
    *length = fread(buffer, 1, MAX_CONFIG_BYTES + 1, file);
    const int error_number = ferror(file) ? errno : 0;
    (void)fclose(file);
    if (error_number != 0) {
        return fail_to_read(path, error_number, error);
    }
    if (*length > MAX_CONFIG_BYTES) {
        return FAIL(error, APPSHARD_ERROR_CONFIG,
                    "%s is over the limit of 1 MB; is it the right file?", path);
    }
    return true;
}

bool config_load(config_t *config, const char *path, bson_error_t *error)
{
    uint8_t *bytes = bson_malloc(MAX_CONFIG_BYTES + 1);
    size_t length = 0;
    bool ok = read_file(path, bytes, &length, error);
    if (ok) {
        ok = config_parse(config, path, bytes, length, error);
    }
    bson_free(bytes);
    return ok;
}
