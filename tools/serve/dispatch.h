/* Decides who answers a request. */
#ifndef APPSHARD_SERVE_DISPATCH_H
#define APPSHARD_SERVE_DISPATCH_H

#include "serve/login.h"

/* Returns the reply, which lies in the arena. */
const bson_t *dispatch(arena_t *arena, const request_t *request, peer_t *peer, login_t *login);

#endif
