#include "base/arena.h"

#include <stdalign.h>
#include <stddef.h>

/* A call needs a few blocks, and malloc() has a quick way for those under a kilobyte. */
enum { SMALL_BLOCK_BYTES = 1000, SMALL_BLOCKS = 8, LARGEST_BLOCK_BYTES = 1 << 20 };

struct arena_block {
    struct arena_block *previous;
    size_t size;
    size_t total; /* with those before it */
    uint8_t bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *previous;
    void *object;
    void (*destroy)(void *);
};

static void add_block(arena_t *arena, size_t needed)
{
    const size_t total = arena->block ? arena->block->total : 0;
    size_t size = total < (size_t)SMALL_BLOCKS * SMALL_BLOCK_BYTES
                      ? SMALL_BLOCK_BYTES
                      : BSON_MIN(total, (size_t)LARGEST_BLOCK_BYTES);
    size = BSON_MAX(size, needed);
    struct arena_block *block = bson_malloc(sizeof *block + size);
    block->previous = arena->block;
    block->size = size;
    block->total = total + size;
    arena->block = block;
    arena->used = 0;
}

static void *take(arena_t *arena, size_t size, size_t alignment)
{
    if (!arena->block || arena->block->size - arena->used < size + alignment) {
        add_block(arena, size + alignment);
    }
    uint8_t *start = arena->block->bytes + arena->used;
    const size_t padding = -(uintptr_t)start & (alignment - 1);
    arena->used += padding + size;
    return start + padding;
}

/* libbson 1 aligns some types to 128 bytes, and whatever holds one has a multiple of that size. */
static size_t alignment_for(size_t size)
{
    const size_t widest = BSON_MAX(alignof(bson_iter_t), alignof(max_align_t));
    return size > 0 && size % widest == 0 ? widest : alignof(max_align_t);
}

void arena_rewind(arena_t *arena, const arena_t *mark)
{
    while (arena->cleanups != mark->cleanups) {
        const struct arena_cleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->previous;
        cleanup->destroy(cleanup->object);
    }
    while (arena->block != mark->block) {
        struct arena_block *block = arena->block;
        arena->block = block->previous;
        bson_free(block);
    }
    arena->used = mark->used;
}

void arena_free(arena_t *arena)
{
    const arena_t empty = {0};
    arena_rewind(arena, &empty);
}

void *arena_alloc(arena_t *arena, size_t size)
{
    return memset(take(arena, size, alignment_for(size)), 0, size);
}

void *arena_own(arena_t *arena, void *object, void (*destroy)(void *))
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);
    *cleanup = (struct arena_cleanup){arena->cleanups, object, destroy};
    arena->cleanups = cleanup;
    return object;
}

char *arena_strndup(arena_t *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_printf(arena_t *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = bson_strdupv_printf(format, arguments);
    va_end(arguments);
    return arena_own(arena, text, bson_free);
}

static void destroy_doc(void *doc)
{
    bson_destroy(doc);
}

bson_t *arena_adopt(arena_t *arena, bson_t *doc)
{
    return arena_own(arena, doc, destroy_doc);
}

bson_t *arena_doc(arena_t *arena)
{
    bson_t *doc = take(arena, sizeof *doc, alignof(bson_t));
    bson_init(doc);
    return arena_adopt(arena, doc);
}

const bson_t *arena_view(arena_t *arena, const uint8_t *data, uint32_t length)
{
    bson_t *view = take(arena, sizeof *view, alignof(bson_t));
    if (!bson_init_static(view, data, length)) {
        bson_init(view);
    }
    return view;
}

const bson_t *arena_copy(arena_t *arena, const bson_t *doc)
{
    if (!doc) {
        return NULL;
    }
    return arena_view(arena, memcpy(take(arena, doc->len, 1), bson_get_data(doc), doc->len),
                      doc->len);
}

static void destroy_value(void *value)
{
    bson_value_destroy(value);
}

bson_value_t arena_value(arena_t *arena, const bson_value_t *value)
{
    bson_value_t *copy = arena_alloc(arena, sizeof *copy);
    bson_value_copy(value, copy);
    arena_own(arena, copy, destroy_value);
    return *copy;
}

void *arena_grow(arena_t *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity) {
        return items;
    }
    *capacity = count ? count * 2 : 4;
    void *grown = take(arena, *capacity * size, alignment_for(size));
    return count ? memcpy(grown, items, count * size) : grown;
}
