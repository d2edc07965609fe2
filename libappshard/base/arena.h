/* A region that owns the temporary values of one job, so that the job needs one clean-up. */
#ifndef APPSHARD_BASE_ARENA_H
#define APPSHARD_BASE_ARENA_H

#include <bson/bson.h>

/* Starts zeroed. A copy of it is a mark that scratch_rewind() returns to. */
typedef struct {
    struct scratch_block *block;
    size_t used;
    struct scratch_cleanup *cleanups;
} scratch_t;

void scratch_free(scratch_t *scratch);
/* Frees all that came after the mark. A VEC from before the mark must not have grown since. */
void scratch_rewind(scratch_t *scratch, const scratch_t *mark);

void *scratch_alloc(scratch_t *scratch, size_t size); /* zeroed */
void *scratch_own(scratch_t *scratch, void *object, void (*destroy)(void *));
char *scratch_strndup(scratch_t *scratch, const char *text, size_t length);
char *scratch_printf(scratch_t *scratch, const char *format, ...) BSON_GNUC_PRINTF(2, 3);

/* An empty document, which may also be given to the driver as a reply to fill. */
bson_t *scratch_doc(scratch_t *scratch);
/* Takes over a document from bson_new(). */
bson_t *scratch_adopt(scratch_t *scratch, bson_t *doc);
/* A read-only document over bytes that the caller keeps alive. */
const bson_t *scratch_view(scratch_t *scratch, const uint8_t *data, uint32_t length);
/* A read-only copy, or NULL of NULL. */
const bson_t *scratch_copy(scratch_t *scratch, const bson_t *doc);
bson_value_t scratch_value(scratch_t *scratch, const bson_value_t *value);

#define DOC(scratch, ...) scratch_adopt((scratch), BCON_NEW(__VA_ARGS__))

/* A growing array in a scratch. Starts zeroed. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

void *scratch_grow(scratch_t *scratch, void *items, size_t count, size_t *capacity, size_t size);

#define VEC_PUSH(scratch, vec, value)                                                              \
    ((vec).items = scratch_grow((scratch), (void *)(vec).items, (vec).count, &(vec).capacity,      \
                                sizeof(*(vec).items)),                                             \
     (vec).items[(vec).count] = (value), (void)(vec).count++)

#define VEC_EACH(index, vec) for (size_t index = 0; (index) < (vec).count; (index)++)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define HAS_FLAG(flags, flag) (((unsigned)(flags) & (unsigned)(flag)) != 0)

typedef VEC(const char *) strings_t;
typedef VEC(const bson_t *) docs_t;

#endif
