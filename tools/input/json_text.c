/* Feeds a value's text to yajl, which is the one parser of JSON here. It gives each number as it is
 * written and each key as it comes, so that neither a large number nor a repeated key is lost. */
#include "input/json_text.h"

#include "input/json_builder.h"

#include <ctype.h>
#include <strings.h>

enum { ESCAPE_BYTES = sizeof "\\uD83D" - 1, LONG_RECORD_BYTES = 1 << 20 };

/* Python writes these words for the doubles that JSON lacks. */
static const struct {
    const char *word;
    const char *json;
} WORDS[] = {
    {"NaN", "{\"$numberDouble\":\"NaN\"}"},
    {"Infinity", "{\"$numberDouble\":\"Infinity\"}"},
    {"-Infinity", "{\"$numberDouble\":\"-Infinity\"}"},
};

typedef struct {
    source_t *source;
    yajl_handle parser;
    json_builder_t builder;
    size_t at;      /* how many of the source's bytes the parser has been given */
    bool in_string; /* whether `at` is within a string; only feed_with_words() keeps it */
} parsing_t;

static bool feed(parsing_t *parsing, const char *text, size_t length)
{
    return yajl_parse(parsing->parser, (const unsigned char *)text, length) == yajl_status_ok;
}

/* Each way of feeding returns false once the parser has stopped, at the end or at an error. */
static bool feed_as_written(parsing_t *parsing)
{
    const source_t *source = parsing->source;
    const size_t length = source->available - parsing->at;
    const bool goes_on = feed(parsing, source->next + parsing->at, length);
    parsing->at += goes_on ? length : yajl_get_bytes_consumed(parsing->parser);
    return goes_on;
}

static bool has_word(source_t *source, size_t at, const char *word)
{
    for (size_t i = 0; word[i]; i++) {
        if (!source_has(source, at + i + 1) ||
            strncasecmp(source->next + at + i, word + i, 1) != 0) {
            return false;
        }
    }
    return true;
}

/* The length of the next piece to feed: as much of a string as is available, or else one byte. It
 * updates `in_string` to the end of that piece. */
static size_t piece_length(parsing_t *parsing)
{
    source_t *source = parsing->source;
    size_t end = parsing->at;
    do {
        const char character = source->next[end++];
        if (character == '"') {
            parsing->in_string = !parsing->in_string;
        } else if (character == '\\' && source_has(source, end + 1)) {
            end++;
        }
    } while (parsing->in_string && end < source->available);
    return end - parsing->at;
}

static bool feed_with_words(parsing_t *parsing)
{
    for (size_t i = 0; !parsing->in_string && i < sizeof WORDS / sizeof WORDS[0]; i++) {
        if (has_word(parsing->source, parsing->at, WORDS[i].word)) {
            parsing->at += strlen(WORDS[i].word);
            return feed(parsing, WORDS[i].json, strlen(WORDS[i].json));
        }
    }
    const size_t length = piece_length(parsing);
    parsing->at += length;
    return feed(parsing, parsing->source->next + parsing->at - length, length);
}

static json_value_t failure(json_outcome_t outcome, size_t length, const char *message)
{
    json_value_t value = {.outcome = outcome, .length = length};
    bson_set_error(&value.error, BSON_ERROR_JSON, 0, "%.*s", (int)strcspn(message, "\n"), message);
    return value;
}

static json_value_t syntax_error(const parsing_t *parsing)
{
    if (parsing->builder.is_too_deep) {
        return failure(JSON_MALFORMED, 0, "the JSON nests deeper than 200 levels");
    }
    unsigned char *message = yajl_get_error(parsing->parser, 0, NULL, 0);
    const char *cause = strstr((const char *)message, ": ");
    char *text = bson_strdup_printf("not valid JSON%s", cause ? cause : "");
    const json_value_t value = failure(JSON_MALFORMED, 0, text);
    bson_free(text);
    yajl_free_error(parsing->parser, message);
    return value;
}

/* Whether the text starts with the escape of a surrogate whose second digit is one of these. */
static bool is_surrogate(const char *text, const char *end, const char *digits)
{
    return end - text >= ESCAPE_BYTES && text[0] == '\\' && text[1] == 'u' &&
           tolower((unsigned char)text[2]) == 'd' && strchr(digits, text[3]);
}

/* Half of a surrogate pair is no character, and yajl would store another in its place. */
static bool has_lone_surrogate(const char *text, size_t length)
{
    const char *const end = text + length;
    while (text < end && (text = memchr(text, '\\', (size_t)(end - text)))) {
        if (is_surrogate(text, end, "89abAB") &&
            is_surrogate(text + ESCAPE_BYTES, end, "cdefCDEF")) {
            text += ESCAPE_BYTES + ESCAPE_BYTES;
        } else if (is_surrogate(text, end, "89abcdefABCDEF")) {
            return true;
        } else {
            text += 2;
        }
    }
    return false;
}

static json_value_t check_complete_value(const parsing_t *parsing)
{
    const char *text = parsing->source->next;
    if (!bson_utf8_validate(text, parsing->at, false)) {
        return failure(JSON_UNSTORABLE, parsing->at, NOT_UTF8);
    }
    if (has_lone_surrogate(text, parsing->at)) {
        return failure(JSON_UNSTORABLE, parsing->at,
                       "a string has half of a surrogate pair, such as \\uD83D alone");
    }
    if (parsing->builder.problem.domain != 0) {
        return failure(JSON_UNSTORABLE, parsing->at, parsing->builder.problem.message);
    }
    return (json_value_t){.outcome = JSON_PARSED, .length = parsing->at};
}

/* yajl reads an unfinished string from its start with each piece that it is fed. So the pieces of a
 * long record grow, while a short one never waits for more of a slow pipe than it needs. */
static bool read_ahead(const parsing_t *parsing)
{
    source_t *source = parsing->source;
    if (parsing->at == source->available && parsing->at >= LONG_RECORD_BYTES) {
        (void)source_has(source, BSON_MIN(2 * parsing->at, (size_t)MAX_RECORD_BYTES + 1));
    }
    return source_has(source, parsing->at + 1);
}

static json_value_t run_parser(parsing_t *parsing, bool (*feed_more)(parsing_t *))
{
    do {
        if (parsing->at > MAX_RECORD_BYTES) {
            return failure(JSON_MALFORMED, 0, "the JSON object does not end within 32 MB");
        }
        if (!read_ahead(parsing)) {
            return failure(JSON_MALFORMED, 0, "the JSON object does not end");
        }
    } while (feed_more(parsing));
    if (!parsing->builder.is_complete) {
        return syntax_error(parsing);
    }
    return check_complete_value(parsing);
}

static json_value_t parse(source_t *source, bson_t *doc, bool (*feed_more)(parsing_t *))
{
    /* The builder is large, and an initialiser would clear all of it for each record. */
    parsing_t parsing;
    parsing.source = source;
    parsing.at = 0;
    parsing.in_string = false;
    json_builder_start(&parsing.builder, doc);
    parsing.parser = yajl_alloc(&JSON_BUILDER_CALLBACKS, NULL, &parsing.builder);
    /* Text in another encoding is still JSON with a known end, so it is checked afterwards. */
    yajl_config(parsing.parser, yajl_dont_validate_strings, 1);
    const json_value_t value = run_parser(&parsing, feed_more);
    yajl_free(parsing.parser);
    json_builder_finish(&parsing.builder);
    return value;
}

/* Looking for NaN and Infinity is slow, so it is done only for a text that has failed as JSON. */
json_value_t json_parse_next(source_t *source, bson_t *doc)
{
    const json_value_t value = parse(source, doc, feed_as_written);
    if (value.outcome != JSON_MALFORMED) {
        return value;
    }
    bson_reinit(doc);
    return parse(source, doc, feed_with_words);
}

static size_t count_space(const char *text, size_t length)
{
    size_t count = 0;
    while (count < length && isspace((unsigned char)text[count])) {
        count++;
    }
    return count;
}

static bool parse_text(const char *text, size_t length, char opening, bson_t *doc,
                       bson_error_t *error)
{
    const size_t start = count_space(text, length);
    if (start == length || text[start] != opening) {
        bson_set_error(error, BSON_ERROR_JSON, 0, "not a JSON %s",
                       opening == '{' ? "object" : "array");
        return false;
    }
    source_t source = source_of_text(text + start, length - start);
    bson_init(doc);
    json_value_t value = json_parse_next(&source, doc);
    const size_t end = start + value.length;
    if (value.outcome == JSON_PARSED && end + count_space(text + end, length - end) < length) {
        value = failure(JSON_MALFORMED, 0, "text follows the JSON");
    }
    if (value.outcome != JSON_PARSED) {
        *error = value.error;
        bson_destroy(doc);
    }
    return value.outcome == JSON_PARSED;
}

bool json_text_parse(const char *text, size_t length, bson_t *doc, bson_error_t *error)
{
    return parse_text(text, length, '{', doc, error);
}

bool json_text_parse_array(const char *text, size_t length, bson_t *doc, bson_error_t *error)
{
    return parse_text(text, length, '[', doc, error);
}
