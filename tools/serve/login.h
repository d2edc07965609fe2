/* A client logs in by SCRAM-SHA-256, as the user that the front itself is to MongoDB. So it gets
 * nothing that the same password would not get it from MongoDB. */
#ifndef APPSHARD_SERVE_LOGIN_H
#define APPSHARD_SERVE_LOGIN_H

#include "serve/front.h"

#include <gsasl.h>

/* One connection's state. It starts zeroed. */
typedef struct {
    Gsasl_session *conversation;
    bool has_proved; /* The conversation has succeeded, and awaits the client's empty last step. */
    bool skips_last_step;
    bool is_logged_in;
} login_t;

/* Borrows the URI. Returns why a port cannot be served with it, or NULL. */
const char *login_start(const mongoc_uri_t *uri, bool is_on_port);
void login_stop(void);

/* Whether a client may not work before it has logged in. */
bool login_is_required(void);
/* Whether the value of an HTTP Authorization header has the user and the password. It may be NULL.
 */
bool login_accepts_header(const char *value);

/* Answers a command that logs in or out, and returns NULL for any other. */
const bson_t *login_answer(arena_t *arena, login_t *login, const request_t *request);
void login_end(login_t *login);

#endif
