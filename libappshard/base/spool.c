/* A spool keeps its first megabyte of documents in memory, and the rest in a temporary file. */
#include "base/spool.h"

#include "base/error.h"

#include <errno.h>

enum { MAX_MEMORY_BYTES = 1 << 20 };

struct spool {
    arena_t memory;
    docs_t held; /* The documents that are in memory. They come before those in the file. */
    size_t held_bytes;
    size_t next_held;
    FILE *file;            /* NULL until the memory is full. */
    bson_reader_t *reader; /* NULL until reading gets to the file. */
};

static void destroy_spool(void *untyped)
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
    return arena_own(arena, arena_alloc(arena, sizeof(spool_t)), destroy_spool);
}

static bool fail_with_errno(bson_error_t *error)
{
    char reason[128];
    return FAIL(
        error, APPSHARD_ERROR_LIMIT,
        "cannot keep a long list of documents in a temporary file: %s; free some space, or work "
        "in smaller parts",
        bson_strerror_r(errno, reason, sizeof reason));
}

bool spool_add(spool_t *spool, const bson_t *doc, bson_error_t *error)
{
    if (spool->held_bytes < MAX_MEMORY_BYTES) {
        VEC_PUSH(&spool->memory, spool->held, arena_copy(&spool->memory, doc));
        spool->held_bytes += doc->len;
        return true;
    }
    if (!spool->file) {
        spool->file = tmpfile();
    }
    if (!spool->file) {
        return fail_with_errno(error);
    }
    if (fwrite(bson_get_data(doc), doc->len, 1, spool->file) != 1) {
        return fail_with_errno(error);
    }
    if (fflush(spool->file) != 0) {
        return fail_with_errno(error);
    }
    return true;
}

static ssize_t read_file(void *file, void *buffer, size_t size)
{
    const size_t count = fread(buffer, 1, size, file);
    return ferror(file) ? -1 : (ssize_t)count;
}

bool spool_next(spool_t *spool, const bson_t **doc, bson_error_t *error)
{
    if (spool->next_held < spool->held.count) {
        *doc = spool->held.items[spool->next_held++];
        return true;
    }
    if (!spool->file) {
        *doc = NULL;
        return true;
    }
    if (!spool->reader) {
        rewind(spool->file);
        spool->reader = bson_reader_new_from_handle(spool->file, read_file, NULL);
    }
    bool at_end = false;
    *doc = bson_reader_read(spool->reader, &at_end);
    if (!*doc && !at_end) {
        return fail_with_errno(error);
    }
    return true;
}
