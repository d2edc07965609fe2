/* An arena is a stack of memory blocks and a stack of clean-up functions. A rewind pops both.
 *
 * AddressSanitizer sees only the blocks, so it would miss an overrun or a stale pointer within one.
 * Under it, every byte of a block that is not part of a live allocation is therefore poisoned. */
#include "base/arena.h"

#include "base/invariant.h"
#include "base/poison.h"

#include <stdalign.h>
#include <stddef.h>

/* Most calls need only a few kilobytes, and malloc() has a fast path for requests under one. So the
 * first blocks are small. Each later block doubles the arena, up to a limit. */
enum { SMALL_BLOCK_BYTES = 1000, MAX_SMALL_BLOCKS = 8, MAX_GROWTH_BYTES = 1 << 20 };

#ifdef HAS_ADDRESS_SANITIZER
/* The sanitizer tracks memory in units of 8 bytes, and cannot poison the start of a unit alone. So
 * each allocation starts a unit. A poisoned gap follows it, to catch overruns. */
enum { MIN_ALIGNMENT = 8, GAP_BYTES = 16 };
#else
enum { MIN_ALIGNMENT = 1, GAP_BYTES = 0 };
#endif

struct arena_block {
    struct arena_block *previous;
    size_t size;  /* The length of `bytes`. */
    size_t total; /* The sizes of this block and of all blocks before it. */
    uint8_t bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *previous;
    void *object;
    void (*destroy)(void *);
};

static void push_block(arena_t *arena, size_t needed)
{
    const size_t total = arena->block ? arena->block->total : 0;
    size_t size = SMALL_BLOCK_BYTES;
    if (total >= (size_t)MAX_SMALL_BLOCKS * SMALL_BLOCK_BYTES) {
        size = BSON_MIN(total, (size_t)MAX_GROWTH_BYTES);
    }
    size = BSON_MAX(size, needed);
    struct arena_block *block = bson_malloc(sizeof *block + size);
    block->previous = arena->block;
    block->size = size;
    block->total = total + size;
    POISON(block->bytes, size);
    arena->block = block;
    arena->used = 0;
}

static void pop_block(arena_t *arena)
{
    struct arena_block *block = arena->block;
    arena->block = block->previous;
    /* The program may have given libbson an allocator of its own, which would reuse the bytes. */
    UNPOISON(block->bytes, block->size);
    bson_free(block);
}

/* Returns uninitialised bytes. `alignment` is a power of two. */
static void *take(arena_t *arena, size_t size, size_t alignment)
{
    alignment = BSON_MAX(alignment, (size_t)MIN_ALIGNMENT);
    const size_t needed = alignment + size + GAP_BYTES;
    if (!arena->block || arena->block->size - arena->used < needed) {
        push_block(arena, needed);
    }
    uint8_t *unused = arena->block->bytes + arena->used;
    const size_t padding = -(uintptr_t)unused & (alignment - 1);
    arena->used += padding + size + GAP_BYTES;
    UNPOISON(unused + padding, size);
    return unused + padding;
}

/* libbson 1 aligns some types to 128 bytes. A struct that holds one has a size that is a multiple
 * of 128, so only such sizes need the wide alignment. */
static size_t alignment_for(size_t size)
{
    const size_t widest = BSON_MAX(alignof(bson_iter_t), alignof(max_align_t));
    return size > 0 && size % widest == 0 ? widest : alignof(max_align_t);
}

void arena_rewind(arena_t *arena, const arena_t *mark)
{
    /* In an earlier state of this arena, the top of each stack was an entry that is still on it. So
     * neither loop may run off the bottom. */
    INVARIANT(arena->block != mark->block || arena->used >= mark->used);
    while (arena->cleanups != mark->cleanups) {
        const struct arena_cleanup *cleanup = arena->cleanups;
        INVARIANT(cleanup != NULL);
        arena->cleanups = cleanup->previous;
        cleanup->destroy(cleanup->object);
    }
    while (arena->block != mark->block) {
        INVARIANT(arena->block != NULL);
        pop_block(arena);
    }
    arena->used = mark->used;
    if (arena->block) {
        INVARIANT(arena->used <= arena->block->size);
        POISON(arena->block->bytes + arena->used, arena->block->size - arena->used);
    }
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
    uint8_t *data = take(arena, doc->len, 1);
    memcpy(data, bson_get_data(doc), doc->len);
    return arena_view(arena, data, doc->len);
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
    if (count > 0) {
        memcpy(grown, items, count * size);
    }
    /* Callers may still point into the old storage, so it is not poisoned. */
    return grown;
}
