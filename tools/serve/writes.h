/* Inserts, updates and deletes outside a transaction, and a driver's retries of them. */
#ifndef APPSHARD_SERVE_WRITES_H
#define APPSHARD_SERVE_WRITES_H

#include "serve/front.h"

bool writes_take(const request_t *request);
const bson_t *writes_run(const exchange_t *exchange);

#endif
