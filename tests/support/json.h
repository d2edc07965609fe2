/* Documents for tests, written as JSON with single quotes. They last until json_release(). */
#ifndef TESTS_SUPPORT_JSON_H
#define TESTS_SUPPORT_JSON_H

#include <bson/bson.h>

char *text_of(const char *format, ...) BSON_GNUC_PRINTF(1, 2);
bson_t *json(const char *format, ...) BSON_GNUC_PRINTF(1, 2);
bson_t *json_verbatim(const char *text);
bson_t *keep(bson_t *doc);
/* An empty document, also for a call to fill as its reply. */
bson_t *blank(void);
void json_release(void);

const char *json_text(const bson_t *doc);
/* By dotted path. What is absent gives NULL or 0. */
const bson_t *part(const bson_t *doc, const char *path);
const char *string_at(const bson_t *doc, const char *path);
int64_t number_at(const bson_t *doc, const char *path);
bool has(const bson_t *doc, const char *path);
/* One element of an array of documents. */
const bson_t *item(const bson_t *array, size_t index);
void push(bson_t *array, const bson_t *doc);

typedef enum {
    IN_ORDER = 0,
    ANY_ORDER = 1,       /* of the top level's elements or fields */
    ANY_FIELD_ORDER = 4, /* in every document */
    ANY_NUMBER_TYPE = 2, /* 1 and 1.0 are alike */
} leniency_t;

/* A text that is equal for documents that count as equal. All ObjectIds are alike in it. */
const char *comparable(const bson_t *doc, unsigned leniency);

/* NULL if it cannot be read. */
char *read_whole_file(const char *path);

#endif
