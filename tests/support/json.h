/* Documents for tests, written as JSON with single quotes. They last until json_release(). */
#ifndef TESTS_SUPPORT_JSON_H
#define TESTS_SUPPORT_JSON_H

#include <bson/bson.h>

/* Formats as printf does. */
char *text_of(const char *format, ...) BSON_GNUC_PRINTF(1, 2);
/* Formats, turns each single quote into a double one, and parses. Aborts on bad JSON. */
bson_t *json(const char *format, ...) BSON_GNUC_PRINTF(1, 2);
/* Parses JSON as it is. */
bson_t *json_verbatim(const char *text);
/* Takes over a document, which json_release() then destroys. */
bson_t *keep(bson_t *doc);
/* An empty document, also for a call to fill as its reply. */
bson_t *blank(void);
/* Frees every text and document that this thread has got from the functions here. */
void json_release(void);

/* Relaxed Extended JSON, or "nothing" for NULL. */
const char *json_text(const bson_t *doc);
/* These four look up a dotted path. An absent field or a NULL document gives NULL, 0 or false. */
const bson_t *part(const bson_t *doc, const char *path);
const char *string_at(const bson_t *doc, const char *path);
int64_t number_at(const bson_t *doc, const char *path);
bool has(const bson_t *doc, const char *path);
/* One element of an array of documents, or NULL past its end. */
const bson_t *item(const bson_t *array, size_t index);
/* Appends a copy of the document to the array. */
void push(bson_t *array, const bson_t *doc);

typedef enum {
    IN_ORDER = 0,
    ANY_ORDER = 1,       /* of the top level's elements or fields */
    ANY_NUMBER_TYPE = 2, /* 1 and 1.0 are alike */
    ANY_FIELD_ORDER = 4, /* in every document */
} leniency_t;

/* A text that is the same for two documents if they count as equal. `leniency` is a union of the
 * flags above. All ObjectIds count as equal. */
const char *comparable(const bson_t *doc, unsigned leniency);

/* The file's text, or NULL if it cannot be read. */
char *read_whole_file(const char *path);

#endif
