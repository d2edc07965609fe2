/* A region that owns the temporary values of one job, so that the job needs one clean-up. */
#ifndef APPSHARD_BASE_ARENA_H
#define APPSHARD_BASE_ARENA_H

#include <bson/bson.h>

/* Starts zeroed. A copy of it is a mark that arena_rewind() returns to. */
typedef struct {
    struct arena_block *block;
    size_t used;
    struct arena_cleanup *cleanups;
} arena_t;

void arena_free(arena_t *arena);
/* Frees all that came after the mark. A VEC from before the mark must not have grown since. */
void arena_rewind(arena_t *arena, const arena_t *mark);

void *arena_alloc(arena_t *arena, size_t size); /* zeroed */
void *arena_own(arena_t *arena, void *object, void (*destroy)(void *));
char *arena_strndup(arena_t *arena, const char *text, size_t length);
char *arena_printf(arena_t *arena, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

/* An empty document, which may also be given to the driver as a reply to fill. */
bson_t *arena_doc(arena_t *arena);
/* Takes over a document from bson_new(). */
bson_t *arena_adopt(arena_t *arena, bson_t *doc);
/* A read-only document over bytes that the caller keeps alive. */
const bson_t *arena_view(arena_t *arena, const uint8_t *data, uint32_t length);
/* A read-only copy, or NULL of NULL. */
const bson_t *arena_copy(arena_t *arena, const bson_t *doc);
bson_value_t arena_value(arena_t *arena, const bson_value_t *value);

#define DOC(arena, ...) arena_adopt((arena), BCON_NEW(__VA_ARGS__))

/* A growing array in an arena. Starts zeroed. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

void *arena_grow(arena_t *arena, void *items, size_t count, size_t *capacity, size_t size);

#define VEC_PUSH(arena, vec, value)                                                                \
    ((vec).items = arena_grow((arena), (void *)(vec).items, (vec).count, &(vec).capacity,          \
                              sizeof(*(vec).items)),                                               \
     (vec).items[(vec).count] = (value), (void)(vec).count++)

#define VEC_EACH(index, vec) for (size_t index = 0; (index) < (vec).count; (index)++)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define HAS_FLAG(flags, flag) (((unsigned)(flags) & (unsigned)(flag)) != 0)

typedef VEC(const char *) strings_t;
typedef VEC(const bson_t *) docs_t;

#endif
