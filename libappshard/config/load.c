#include "config/load.h"

#include "base/error.h"

#include <errno.h>

enum { MAX_CONFIG_BYTES = 1 << 20 };

static bool read_file(arena_t *arena, const char *path, const uint8_t **bytes, size_t *length,
                      bson_error_t *error)
{
    uint8_t *buffer = arena_own(arena, bson_malloc(MAX_CONFIG_BYTES + 1), bson_free);
    FILE *file = fopen(path, "rbe");
    int failure = file ? 0 : errno;
    *bytes = buffer;
    *length = 0;
    if (file) {
        *length = fread(buffer, 1, MAX_CONFIG_BYTES + 1, file);
        failure = ferror(file) ? errno : 0;
        (void)fclose(file);
    }
    if (failure) {
        char reason[128];
        return FAIL(error, APPSHARD_ERROR_CONFIG, "cannot read %s: %s", path,
                    bson_strerror_r(failure, reason, sizeof reason));
    }
    if (*length > MAX_CONFIG_BYTES) {
        return FAIL(error, APPSHARD_ERROR_CONFIG,
                    "%s is over the limit of 1 MB; is it the right file?", path);
    }
    return true;
}

bool config_load(config_t *config, const char *path, bson_error_t *error)
{
    arena_t arena = {0};
    const uint8_t *bytes;
    size_t length;
    const bool ok = read_file(&arena, path, &bytes, &length, error) &&
                    config_parse(config, path, bytes, length, error);
    arena_free(&arena);
    return ok;
}
