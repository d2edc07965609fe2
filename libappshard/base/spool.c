#include "base/spool.h"

#include "base/doc.h"
#include "base/error.h"

#include <errno.h>

enum { MEMORY_BYTES = 1 << 20 };

struct spool {
    arena_t memory;
    docs_t held;
    size_t held_bytes;
    size_t next_held;
    FILE *file;
    bson_reader_t *reader;
};

static void destroy(void *untyped)
{
    spool_t *spool = untyped;
    if (spool->reader) {
        bson_reader_destroy(spool->reader);
    }
    if (spool->file) {
        (void)fclose(spool->file);
    }
    arena_free(&spool->memory);
}

spool_t *spool_new(arena_t *arena)
{
    return arena_own(arena, arena_alloc(arena, sizeof(spool_t)), destroy);
}

static bool fail(bson_error_t *error)
{
    char reason[128];
    return FAIL(error, APPSHARD_ERROR_LIMIT,
                "cannot keep a long list of ids in a temporary file: %s; free some space, or work "
                "in smaller parts",
                bson_strerror_r(errno, reason, sizeof reason));
}

bool spool_add(spool_t *spool, const bson_t *doc, bson_error_t *error)
{
    if (spool->held_bytes < MEMORY_BYTES) {
        VEC_PUSH(&spool->memory, spool->held, arena_copy(&spool->memory, doc));
        spool->held_bytes += doc->len;
        return true;
    }
    spool->file = spool->file ? spool->file : tmpfile();
    return (spool->file && fwrite(bson_get_data(doc), doc->len, 1, spool->file) == 1 &&
            fflush(spool->file) == 0) ||
           fail(error);
}

static ssize_t read_file(void *file, void *buffer, size_t size)
{
    const size_t count = fread(buffer, 1, size, file);
    return ferror(file) ? -1 : (ssize_t)count;
}

bool spool_next(spool_t *spool, const bson_t **doc, bson_error_t *error)
{
    *doc = spool->next_held < spool->held.count ? spool->held.items[spool->next_held++] : NULL;
    if (*doc || !spool->file) {
        return true;
    }
    if (!spool->reader) {
        rewind(spool->file);
        spool->reader = bson_reader_new_from_handle(spool->file, read_file, NULL);
    }
    bool at_end = false;
    *doc = bson_reader_read(spool->reader, &at_end);
    return *doc || at_end || fail(error);
}
