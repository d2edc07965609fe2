/* An arena owns the temporary values of one job, so that the job needs only one clean-up. What
 * these functions return lives until the arena is freed, or rewound to a mark from before the call.
 * None of them fails: libbson aborts when memory runs out. An arena belongs to one thread at a
 * time. */
#ifndef APPSHARD_BASE_ARENA_H
#define APPSHARD_BASE_ARENA_H

#include <bson/bson.h>

/* A zeroed arena is empty. A copy of the struct is a mark, which arena_rewind() can return to. */
typedef struct {
    struct arena_block *block;      /* The newest block, which allocations come from. */
    size_t used;                    /* The bytes that are taken from that block. */
    struct arena_cleanup *cleanups; /* The newest entry of arena_own(). */
} arena_t;

/* Releases everything. The arena is then empty, and may be used again. */
void arena_free(arena_t *arena);
/* Releases all that came after the mark, newest first. The mark must be an earlier state of this
 * arena, and a rewind to a still earlier one ends its validity. A VEC from before the mark must not
 * have grown since, because its new storage would be released. */
void arena_rewind(arena_t *arena, const arena_t *mark);

/* Returns zeroed memory with malloc()'s alignment, or with the wider one that a struct needs if it
 * holds a bson_t or a bson_iter_t. */
void *arena_alloc(arena_t *arena, size_t size);
/* Makes the arena call `destroy(object)` when it is released. Returns `object`. */
void *arena_own(arena_t *arena, void *object, void (*destroy)(void *));
/* Copies exactly `length` bytes, and adds a terminator. */
char *arena_strndup(arena_t *arena, const char *text, size_t length);
char *arena_printf(arena_t *arena, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

/* Returns an empty document, which may also be given to the driver as a reply to fill. */
bson_t *arena_doc(arena_t *arena);
/* Takes over a document from bson_new(), and returns it. */
bson_t *arena_adopt(arena_t *arena, bson_t *doc);
/* Returns a read-only document over bytes that the caller keeps alive. It is empty if the bytes are
 * not a document. */
const bson_t *arena_view(arena_t *arena, const uint8_t *data, uint32_t length);
/* Returns a read-only copy, or NULL for NULL. */
const bson_t *arena_copy(arena_t *arena, const bson_t *doc);
/* Returns a deep copy of the value. */
bson_value_t arena_value(arena_t *arena, const bson_value_t *value);

/* Builds a document in the arena from BCON arguments. */
#define DOC(arena, ...) arena_adopt((arena), BCON_NEW(__VA_ARGS__))

/* A growing array in an arena. A zeroed one is empty. Growth copies the items, so a pointer to an
 * item stays readable, but may point to a stale copy. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Serves VEC_PUSH: returns storage that holds the items and has room for one more. */
void *arena_grow(arena_t *arena, void *items, size_t count, size_t *capacity, size_t size);

/* Appends the value. `vec` is evaluated several times. */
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
