/* MongoDB's wire format: from a message's bytes to a request, and the start of a reply. Nothing
 * here does I/O, and no byte is trusted. */
#ifndef APPSHARD_SERVE_WIRE_H
#define APPSHARD_SERVE_WIRE_H

#include "base/doc.h"

enum {
    WIRE_HEADER_BYTES = 16,
    WIRE_MAX_REPLY_PREFIX_BYTES = 36,
    WIRE_MAX_MESSAGE_BYTES = 48000000,
    WIRE_MAX_DOCUMENT_BYTES = 16 << 20,
    WIRE_MAX_DEPTH = 256, /* The server takes 200 levels. */
    WIRE_MAX_SEQUENCES = 8,
};

typedef struct {
    int32_t id;
    bool is_legacy; /* It came as OP_QUERY, with which older drivers open a connection. */
    bool wants_reply;
    const char *database;
    const char *name; /* The command's. */
    /* The command, with each document sequence as an array. It lacks the fields of `envelope`. */
    const bson_t *body;
    /* The fields that tell how to run it: its session, its transaction and its read preference. */
    const bson_t *envelope;
} request_t;

/* Returns the length that a message's header gives, or 0 if no message can have that. */
size_t wire_message_length(const uint8_t header[WIRE_HEADER_BYTES]);
/* Returns what is wrong with the message, or NULL. Either way `request` can be replied to. It lies
 * in the arena, and points into the bytes. */
const char *wire_parse(arena_t *arena, const uint8_t *bytes, size_t length, request_t *request);
/* Writes what goes before the reply's document, and returns its length. */
size_t wire_reply_prefix(const request_t *request, const bson_t *reply,
                         uint8_t prefix[WIRE_MAX_REPLY_PREFIX_BYTES]);

#endif
