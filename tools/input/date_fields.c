#include "input/date_fields.h"

#include "input/comma_list.h"
#include "input/dates.h"

enum { MAX_PATH_BYTES = 1024 };

static bool is_number_text(const char *text)
{
    const size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits;
    if (*rest == '.') {
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    return digits > 0 && *rest == '\0';
}

/* Returns the value for bson_free(), or NULL if it is neither text nor a number. */
static char *text_of_value(const bson_iter_t *field)
{
    if (BSON_ITER_HOLDS_UTF8(field)) {
        return bson_strdup(bson_iter_utf8(field, NULL));
    }
    if (BSON_ITER_HOLDS_NUMBER(field)) {
        return bson_strdup_printf("%.17g", bson_iter_as_double(field));
    }
    return NULL;
}

/* Returns NULL on success, and otherwise a message that says what a date must be. */
static const char *read_date(const char *text, const char *format, int64_t *time)
{
    if (format) {
        if (date_from_format(text, format, time)) {
            return NULL;
        }
        return "a date must fit --date-format, and have a year of four digits and a day that "
               "exists";
    }
    if (is_number_text(text)) {
        if (date_from_number(strtod(text, NULL), time)) {
            return NULL;
        }
        return "that is an unlikely number of seconds or milliseconds since 1970; say what "
               "it is, as in --date-format %Y%m%d or %s";
    }
    if (date_from_iso(text, time)) {
        return NULL;
    }
    return "a date must be ISO text such as 2026-12-25T08:00:00Z, or seconds or milliseconds "
           "since 1970; give --date-format for another spelling";
}

static bool append_as_date(reader_t *reader, input_record_t *record, const bson_iter_t *field,
                           const char *path, bson_t *to)
{
    char *text = text_of_value(field);
    if (!text) {
        return record_fail(reader, record, "\"%s\" is no date, text or number", path);
    }
    int64_t time = 0;
    const char *problem = read_date(text, reader->options.date_format, &time);
    if (problem) {
        (void)record_fail(reader, record, "\"%s\" is %.60s; %s", path, text, problem);
    } else {
        BSON_APPEND_DATE_TIME(to, bson_iter_key(field), time);
    }
    bson_free(text);
    return !problem;
}

/* Copies the iterator's fields into `to`, with those that --dates names as dates. `prefix` is the
 * dotted path of their parent, with a final dot; at the top it is empty. */
static bool append_with_dates(reader_t *reader, input_record_t *record, bson_iter_t *field,
                              const char *prefix, bson_t *to)
{
    const char *date_fields = reader->options.date_fields;
    while (bson_iter_next(field)) {
        char path[MAX_PATH_BYTES];
        /* One byte is kept free for the dot that makes the path a prefix. */
        bson_snprintf(path, sizeof path - 1, "%s%s", prefix, bson_iter_key(field));
        const size_t length = strlen(path);
        const bool needs_conversion = comma_list_has(date_fields, path, length) &&
                                      !BSON_ITER_HOLDS_DATE_TIME(field) &&
                                      !BSON_ITER_HOLDS_NULL(field);
        const bool holds_dates = BSON_ITER_HOLDS_DOCUMENT(field) &&
                                 comma_list_has_path_within(date_fields, path, length);
        bson_iter_t inner;
        if (needs_conversion) {
            if (!append_as_date(reader, record, field, path, to)) {
                return false;
            }
        } else if (holds_dates && bson_iter_recurse(field, &inner)) {
            bson_t child;
            memcpy(path + length, ".", 2);
            BSON_APPEND_DOCUMENT_BEGIN(to, bson_iter_key(field), &child);
            const bool converted = append_with_dates(reader, record, &inner, path, &child);
            const bool ended = bson_append_document_end(to, &child);
            if (!converted || !ended) {
                return false;
            }
        } else {
            bson_append_iter(to, NULL, 0, field);
        }
    }
    return true;
}

bool date_fields_convert(reader_t *reader, input_record_t *record)
{
    bson_iter_t fields;
    if (!reader->options.date_fields || !bson_iter_init(&fields, reader->doc)) {
        return true;
    }
    bson_t *converted = bson_new();
    const bool ok = append_with_dates(reader, record, &fields, "", converted);
    bson_destroy(reader->doc);
    reader->doc = converted;
    return ok;
}
