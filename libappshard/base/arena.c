#include "base/arena.h"

#include <stdalign.h>
#include <stddef.h>

/* A call needs a few blocks, and malloc() has a quick way for those under a kilobyte. */
enum { SMALL_BLOCK_BYTES = 1000, SMALL_BLOCKS = 8, LARGEST_BLOCK_BYTES = 1 << 20 };

struct scratch_block {
    struct scratch_block *previous;
    size_t size;
    size_t total; /* with those before it */
    uint8_t bytes[];
};

struct scratch_cleanup {
    struct scratch_cleanup *previous;
    void *object;
    void (*destroy)(void *);
};

static void add_block(scratch_t *scratch, size_t needed)
{
    const size_t total = scratch->block ? scratch->block->total : 0;
    size_t size = total < (size_t)SMALL_BLOCKS * SMALL_BLOCK_BYTES
                      ? SMALL_BLOCK_BYTES
                      : BSON_MIN(total, (size_t)LARGEST_BLOCK_BYTES);
    size = BSON_MAX(size, needed);
    struct scratch_block *block = bson_malloc(sizeof *block + size);
    block->previous = scratch->block;
    block->size = size;
    block->total = total + size;
    scratch->block = block;
    scratch->used = 0;
}

static void *take(scratch_t *scratch, size_t size, size_t alignment)
{
    if (!scratch->block || scratch->block->size - scratch->used < size + alignment) {
        add_block(scratch, size + alignment);
    }
    uint8_t *start = scratch->block->bytes + scratch->used;
    const size_t padding = -(uintptr_t)start & (alignment - 1);
    scratch->used += padding + size;
    return start + padding;
}

/* libbson 1 aligns some types to 128 bytes, and whatever holds one has a multiple of that size. */
static size_t alignment_for(size_t size)
{
    const size_t widest = BSON_MAX(alignof(bson_iter_t), alignof(max_align_t));
    return size > 0 && size % widest == 0 ? widest : alignof(max_align_t);
}

void scratch_rewind(scratch_t *scratch, const scratch_t *mark)
{
    while (scratch->cleanups != mark->cleanups) {
        const struct scratch_cleanup *cleanup = scratch->cleanups;
        scratch->cleanups = cleanup->previous;
        cleanup->destroy(cleanup->object);
    }
    while (scratch->block != mark->block) {
        struct scratch_block *block = scratch->block;
        scratch->block = block->previous;
        bson_free(block);
    }
    scratch->used = mark->used;
}

void scratch_free(scratch_t *scratch)
{
    const scratch_t empty = {0};
    scratch_rewind(scratch, &empty);
}

void *scratch_alloc(scratch_t *scratch, size_t size)
{
    return memset(take(scratch, size, alignment_for(size)), 0, size);
}

void *scratch_own(scratch_t *scratch, void *object, void (*destroy)(void *))
{
    struct scratch_cleanup *cleanup = scratch_alloc(scratch, sizeof *cleanup);
    *cleanup = (struct scratch_cleanup){scratch->cleanups, object, destroy};
    scratch->cleanups = cleanup;
    return object;
}

char *scratch_strndup(scratch_t *scratch, const char *text, size_t length)
{
    char *copy = take(scratch, length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *scratch_printf(scratch_t *scratch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    return scratch_own(scratch, text, bson_free);
}

static void destroy_doc(void *doc)
{
    bson_destroy(doc);
}

bson_t *scratch_adopt(scratch_t *scratch, bson_t *doc)
{
    return scratch_own(scratch, doc, destroy_doc);
}

bson_t *scratch_doc(scratch_t *scratch)
{
    bson_t *doc = take(scratch, sizeof *doc, alignof(bson_t));
    bson_init(doc);
    return scratch_adopt(scratch, doc);
}

const bson_t *scratch_view(scratch_t *scratch, const uint8_t *data, uint32_t length)
{
    bson_t *view = take(scratch, sizeof *view, alignof(bson_t));
    if (!bson_init_static(view, data, length)) {
        bson_init(view);
    }
    return view;
}

const bson_t *scratch_copy(scratch_t *scratch, const bson_t *doc)
{
    if (!doc) {
        return NULL;
    }
    return scratch_view(scratch, memcpy(take(scratch, doc->len, 1), bson_get_data(doc), doc->len),
                        doc->len);
}

static void destroy_value(void *value)
{
    bson_value_destroy(value);
}

bson_value_t scratch_value(scratch_t *scratch, const bson_value_t *value)
{
    bson_value_t *copy = scratch_alloc(scratch, sizeof *copy);
    bson_value_copy(value, copy);
    scratch_own(scratch, copy, destroy_value);
    return *copy;
}

void *scratch_grow(scratch_t *scratch, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        return items;
    }
    *capacity = count ? count * 2 : 4;
    void *grown = take(scratch, *capacity * size, alignment_for(size));
    return count ? memcpy(grown, items, count * size) : grown;
}
