#include "serve/wire.h"

enum { OP_REPLY = 1, OP_QUERY = 2004, OP_MSG = 2013 };
enum { SECTION_BODY = 0, SECTION_SEQUENCE = 1, INT_BYTES = 4, MIN_DOCUMENT_BYTES = 5 };

#define FLAG_CHECKSUM 1U
#define FLAG_MORE_TO_COME 2U
#define FLAGS_TO_BE_UNDERSTOOD 0xffffU
#define ENVELOPE                                                                                   \
    NAMES("$db", "lsid", "txnNumber", "autocommit", "startTransaction", "$clusterTime",            \
          "$readPreference")

static const char CUT_SHORT[] = "a part of the message is cut short";

typedef struct {
    const uint8_t *at;
    size_t left;
} span_t;

static uint32_t read_int(const uint8_t *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return BSON_UINT32_FROM_LE(value);
}

static void write_int(uint8_t *bytes, uint32_t value)
{
    value = BSON_UINT32_TO_LE(value);
    memcpy(bytes, &value, sizeof value);
}

static bool skip(span_t *span, size_t count)
{
    if (span->left < count) {
        return false;
    }
    *span = (span_t){span->at + count, span->left - count};
    return true;
}

/* Takes a part that starts with its own length. */
static bool take_sized(span_t *span, size_t least, span_t *part)
{
    *part = (span_t){span->at, span->left >= INT_BYTES ? read_int(span->at) : 0};
    return part->left >= least && skip(span, part->left);
}

static const char *take_string(span_t *span)
{
    const char *text = (const char *)span->at;
    return skip(span, strnlen(text, span->left) + 1) ? text : NULL;
}

/* libbson's own check has no limit on depth, and so could overflow the stack. */
static const char *check_document(const uint8_t *data, size_t length, size_t depth)
{
    bson_iter_t field;
    if (depth > WIRE_MAX_DEPTH) {
        return "a document is nested more than 256 levels deep";
    }
    if (!bson_iter_init_from_data(&field, data, length)) {
        return "a document is not valid BSON";
    }
    while (bson_iter_next(&field)) {
        uint32_t inner_length = 0;
        const uint8_t *inner = NULL;
        if (BSON_ITER_HOLDS_DOCUMENT(&field)) {
            bson_iter_document(&field, &inner_length, &inner);
        } else if (BSON_ITER_HOLDS_ARRAY(&field)) {
            bson_iter_array(&field, &inner_length, &inner);
        } else if (BSON_ITER_HOLDS_CODEWSCOPE(&field)) {
            (void)bson_iter_codewscope(&field, NULL, &inner_length, &inner);
        }
        const char *fault = inner ? check_document(inner, inner_length, depth + 1) : NULL;
        if (fault) {
            return fault;
        }
    }
    return field.err_off == 0 ? NULL : "a document is not valid BSON";
}

static const char *take_document(span_t *span, bson_t *doc)
{
    span_t part;
    if (!take_sized(span, MIN_DOCUMENT_BYTES, &part)) {
        return CUT_SHORT;
    }
    const char *fault = check_document(part.at, part.left, 1);
    return fault || bson_init_static(doc, part.at, part.left) ? fault
                                                              : "a document is not valid BSON";
}

static const char *append_sequence(span_t sequence, bson_t *body)
{
    const char *name = skip(&sequence, INT_BYTES) ? take_string(&sequence) : NULL;
    if (!name || bson_has_field(body, name) || name_in(name, ENVELOPE) || bson_empty(body)) {
        return "a document sequence has no name of its own";
    }
    bson_t array;
    const char *fault = NULL;
    doc_begin_array(body, name, &array);
    for (uint32_t i = 0; sequence.left > 0 && !fault; i++) {
        bson_t doc;
        fault = take_document(&sequence, &doc);
        if (!fault) {
            char digits[16];
            const char *key;
            const size_t key_length = bson_uint32_to_string(i, &key, digits, sizeof digits);
            bson_append_document(&array, key, (int)key_length, &doc);
        }
    }
    bson_append_array_end(body, &array);
    return fault;
}

static bson_t *split_envelope(arena_t *arena, const bson_t *command, request_t *request)
{
    bson_t *body = doc_except(arena, command, ENVELOPE);
    request->body = body;
    request->envelope = doc_only(arena, command, ENVELOPE);
    return body;
}

/* The checksum is skipped, since the bytes have crossed no network. */
static const char *parse_message(arena_t *arena, span_t rest, request_t *request)
{
    const uint32_t flags = rest.left >= INT_BYTES ? read_int(rest.at) : 0;
    request->wants_reply = (flags & FLAG_MORE_TO_COME) == 0;
    if ((flags & FLAGS_TO_BE_UNDERSTOOD & ~(FLAG_CHECKSUM | FLAG_MORE_TO_COME)) != 0) {
        return "the message has a flag that is not known";
    }
    const size_t checksum = (flags & FLAG_CHECKSUM) != 0 ? INT_BYTES : 0;
    if (!skip(&rest, INT_BYTES) || rest.left < checksum) {
        return CUT_SHORT;
    }
    rest.left -= checksum;
    span_t sequences[WIRE_MAX_SEQUENCES];
    size_t count = 0;
    bson_t *body = NULL;
    const char *fault = NULL;
    while (rest.left > 0 && !fault) {
        const uint8_t kind = *rest.at;
        (void)skip(&rest, 1);
        bson_t command;
        if (kind == SECTION_BODY && !body) {
            fault = take_document(&rest, &command);
            body = fault ? NULL : split_envelope(arena, &command, request);
        } else if (kind == SECTION_SEQUENCE && count < WIRE_MAX_SEQUENCES) {
            fault = take_sized(&rest, INT_BYTES, &sequences[count++]) ? NULL : CUT_SHORT;
        } else {
            fault = "the message has a section too many, or one of an unknown kind";
        }
    }
    for (size_t i = 0; i < count && body && !fault; i++) {
        fault = append_sequence(sequences[i], body);
    }
    request->database = doc_string(request->envelope, "$db");
    return fault;
}

static const char *parse_query(arena_t *arena, span_t rest, request_t *request)
{
    const char *namespace = skip(&rest, INT_BYTES) ? take_string(&rest) : NULL;
    if (!namespace || !skip(&rest, (size_t)2 * INT_BYTES)) {
        return CUT_SHORT;
    }
    bson_t query;
    const char *fault = take_document(&rest, &query);
    if (fault) {
        return fault;
    }
    const size_t length = strcspn(namespace, ".");
    if (strcmp(namespace + length, ".$cmd") != 0) {
        return "OP_QUERY serves only commands; upgrade the driver";
    }
    const bson_t *wrapped = doc_child(arena, &query, "$query");
    (void)split_envelope(arena, wrapped ? wrapped : &query, request);
    request->database = arena_strndup(arena, namespace, length);
    return NULL;
}

size_t wire_message_length(const uint8_t header[WIRE_HEADER_BYTES])
{
    const uint32_t length = read_int(header);
    return length >= WIRE_HEADER_BYTES && length <= WIRE_MAX_MESSAGE_BYTES ? length : 0;
}

const char *wire_parse(arena_t *arena, const uint8_t *bytes, size_t length, request_t *request)
{
    enum { ID_AT = 4, OPCODE_AT = 12 };
    span_t rest = {bytes, length};
    *request = (request_t){.wants_reply = true};
    if (!skip(&rest, WIRE_HEADER_BYTES)) {
        return CUT_SHORT;
    }
    const uint32_t opcode = read_int(bytes + OPCODE_AT);
    request->id = (int32_t)read_int(bytes + ID_AT);
    request->is_legacy = opcode == OP_QUERY;
    if (opcode != OP_MSG && opcode != OP_QUERY) {
        return "the message is neither OP_MSG nor OP_QUERY";
    }
    const char *fault = (request->is_legacy ? parse_query : parse_message)(arena, rest, request);
    if (fault) {
        return fault;
    }
    if (doc_is_empty(request->body) || !request->database) {
        return "the message lacks its command or its $db";
    }
    /* libmongoc would take these for options of its own. */
    if (doc_has_any(request->body, NAMES("sessionId", "serverId"))) {
        return "no command has a field named sessionId or serverId";
    }
    request->name = doc_first_key(request->body);
    return NULL;
}

size_t wire_reply_prefix(const request_t *request, const bson_t *reply,
                         uint8_t prefix[WIRE_MAX_REPLY_PREFIX_BYTES])
{
    enum { RESPONSE_TO_AT = 8, OPCODE_AT = 12, NUMBER_RETURNED_AT = 32, MESSAGE_PREFIX_BYTES = 21 };
    const size_t length = request->is_legacy ? WIRE_MAX_REPLY_PREFIX_BYTES : MESSAGE_PREFIX_BYTES;
    memset(prefix, 0, WIRE_MAX_REPLY_PREFIX_BYTES);
    write_int(prefix, (uint32_t)length + reply->len);
    write_int(prefix + RESPONSE_TO_AT, (uint32_t)request->id);
    write_int(prefix + OPCODE_AT, request->is_legacy ? OP_REPLY : OP_MSG);
    write_int(prefix + NUMBER_RETURNED_AT, 1);
    return length;
}
