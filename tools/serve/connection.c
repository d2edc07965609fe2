#include "serve/connection.h"

#include "serve/dispatch.h"
#include "serve/metrics.h"
#include "serve/replies.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    BUFFER_BYTES = 8192,           /* Most messages fit, and then take one read. */
    SMALL_MESSAGE_BYTES = 1 << 17, /* A larger one needs a login, and room among the others. */
    MAX_LARGE_BYTES = 1 << 30,
    STALL_SECONDS = 30,
    REFUSED_STALL_SECONDS = 2,
    /* A driver's monitor never logs in, and speaks every ten seconds. */
    MAX_SILENCES_BEFORE_LOGIN = 10,
};

typedef struct {
    int socket;
    int64_t limit;
    peer_t *peer;
    login_t login;
    uint8_t *buffer;
    size_t filled;
} connection_t;

/* The bytes of large messages that have arrived, and have not been answered yet. */
static _Atomic int64_t large_bytes;
static _Atomic bool is_stopping;

/* ---- Bytes ---- */

static bool must_log_in(const connection_t *connection)
{
    return login_is_required() && !connection->login.is_logged_in;
}

/* A client may rest between two messages, but not within one. */
static bool fill_buffer(connection_t *connection, size_t wanted)
{
    for (int silences = 0; connection->filled < wanted;) {
        const ssize_t count = recv(connection->socket, connection->buffer + connection->filled,
                                   BUFFER_BYTES - 1 - connection->filled, 0);
        const bool may_rest = connection->filled == 0 && connection->limit == 0 &&
                              (!must_log_in(connection) || ++silences < MAX_SILENCES_BEFORE_LOGIN);
        if (count > 0) {
            connection->filled += (size_t)count;
        } else if (count == 0 || (errno != EINTR && (errno != EAGAIN || !may_rest))) {
            return false;
        }
    }
    return true;
}

static void consume(connection_t *connection, size_t count)
{
    connection->filled -= count;
    memmove(connection->buffer, connection->buffer + count, connection->filled);
}

static bool send_all(const connection_t *connection, struct iovec *parts, size_t count)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    while (message.msg_iovlen > 0) {
        ssize_t sent = sendmsg(connection->socket, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return false;
        }
        for (; sent > 0; message.msg_iov++, message.msg_iovlen--) {
            const size_t taken = BSON_MIN((size_t)sent, message.msg_iov->iov_len);
            message.msg_iov->iov_base = (uint8_t *)message.msg_iov->iov_base + taken;
            message.msg_iov->iov_len -= taken;
            sent -= (ssize_t)taken;
            if (message.msg_iov->iov_len > 0) {
                break;
            }
        }
    }
    return true;
}

static bool send_reply(const connection_t *connection, const request_t *request,
                       const bson_t *reply)
{
    counters.commands++;
    counters.failures += !doc_flag(reply, "ok");
    uint8_t prefix[WIRE_MAX_REPLY_PREFIX_BYTES];
    struct iovec parts[] = {{prefix, wire_reply_prefix(request, reply, prefix)},
                            {(void *)bson_get_data(reply), reply->len}};
    return !request->wants_reply || send_all(connection, parts, COUNT_OF(parts));
}

/* ---- Messages ---- */

typedef struct {
    uint8_t *bytes;
    size_t length;
    int64_t counted;       /* Its share of `large_bytes`. */
    const bson_t *refusal; /* With this, only the start of the message has been kept. */
} message_t;

/* Memory is counted as the bytes arrive, so that a length which is only claimed takes none. A
 * refused message is read to its end, so that the connection can go on. */
static bool receive_long(arena_t *arena, connection_t *connection, message_t *message)
{
    const bool is_large = message->length > SMALL_MESSAGE_BYTES;
    if (is_large && must_log_in(connection)) {
        message->refusal =
            reply_error(arena, CODE_UNAUTHORIZED, "this command requires authentication");
    }
    message->bytes = arena_own(arena, bson_malloc(message->length), bson_free);
    size_t received = connection->filled;
    memcpy(message->bytes, connection->buffer, received);
    connection->filled = 0;
    while (received < message->length) {
        const size_t left = message->length - received;
        const ssize_t count = message->refusal
                                  ? recv(connection->socket, connection->buffer,
                                         BSON_MIN(left, (size_t)BUFFER_BYTES), 0)
                                  : recv(connection->socket, message->bytes + received, left, 0);
        if (count == 0 || (count < 0 && errno != EINTR)) {
            return false;
        }
        received += (size_t)BSON_MAX(count, 0);
        if (is_large && !message->refusal && count > 0) {
            message->counted += count;
            large_bytes += count;
            if (large_bytes > MAX_LARGE_BYTES) {
                message->refusal =
                    refuse_for_limit(arena, "bytes in large messages at once", MAX_LARGE_BYTES);
            }
        }
    }
    return true;
}

static bool answer(arena_t *arena, connection_t *connection, const message_t *message)
{
    enum { HEADER_AND_FLAGS_BYTES = WIRE_HEADER_BYTES + 4 };
    request_t request;
    const size_t length = message->refusal ? HEADER_AND_FLAGS_BYTES : message->length;
    const char *fault = wire_parse(arena, message->bytes, length, &request);
    if (connection->limit != 0) {
        (void)send_reply(connection, &request,
                         refuse_for_limit(arena, "connections", connection->limit));
        return false;
    }
    if (message->refusal || fault) {
        const bson_t *error = message->refusal
                                  ? message->refusal
                                  : reply_error(arena, CODE_PROTOCOL_ERROR, "%s", fault);
        /* A client that awaits no reply can be told only by the end of the connection. */
        return send_reply(connection, &request, error) && request.wants_reply;
    }
    return send_reply(connection, &request,
                      dispatch(arena, &request, connection->peer, &connection->login));
}

static void serve_metrics(arena_t *arena, connection_t *connection)
{
    const char *head = (const char *)connection->buffer;
    do {
        connection->buffer[connection->filled] = '\0';
    } while (!strstr(head, "\r\n\r\n") && connection->filled < BUFFER_BYTES - 1 &&
             fill_buffer(connection, connection->filled + 1));
    const char *response = metrics_respond(arena, head);
    (void)send_all(connection, &(struct iovec){(void *)response, strlen(response)}, 1);
}

/* Returns whether the connection goes on. */
static bool serve_message(arena_t *arena, connection_t *connection)
{
    if (!fill_buffer(connection, WIRE_HEADER_BYTES)) {
        return false;
    }
    if (metrics_is_request(connection->buffer)) {
        serve_metrics(arena, connection);
        return false;
    }
    message_t message = {.bytes = connection->buffer,
                         .length = wire_message_length(connection->buffer)};
    if (message.length == 0) {
        request_t request;
        (void)wire_parse(arena, connection->buffer, WIRE_HEADER_BYTES, &request);
        (void)send_reply(connection, &request,
                         refuse_for_limit(arena, "bytes in a message", WIRE_MAX_MESSAGE_BYTES));
        return false;
    }
    if (message.length < BUFFER_BYTES) {
        const bool goes_on =
            fill_buffer(connection, message.length) && answer(arena, connection, &message);
        consume(connection, goes_on ? message.length : 0);
        return goes_on;
    }
    const bool goes_on = fill_buffer(connection, BUFFER_BYTES / 2) &&
                         receive_long(arena, connection, &message) &&
                         answer(arena, connection, &message);
    large_bytes -= message.counted;
    return goes_on;
}

void connection_serve(int socket, int64_t limit)
{
    const struct timeval patience = {.tv_sec = limit == 0 ? STALL_SECONDS : REFUSED_STALL_SECONDS};
    (void)setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    (void)setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    connection_t connection = {
        .socket = socket, .limit = limit, .peer = peer_new(), .buffer = bson_malloc(BUFFER_BYTES)};
    for (bool goes_on = true; goes_on && !is_stopping;) {
        arena_t arena = {0};
        goes_on = serve_message(&arena, &connection);
        arena_free(&arena);
    }
    login_end(&connection.login);
    connection.peer->has_left = true;
    peer_release(connection.peer);
    bson_free(connection.buffer);
}

void connections_stop(void)
{
    is_stopping = true;
}
