/* Keeps a client with field encryption from storing plaintext.
 *
 * A client that encrypts automatically picks its schema by the collection's name, so it would send
 * plaintext to a physical collection. It is refused.
 *
 * A client that only decrypts sends the program's own ciphertext, but the library gets plaintext
 * whenever it reads that back. So what the library reads in order to write carries its size on the
 * server, which a decrypted document no longer has; see read/stream_pipeline.c. */
#ifndef APPSHARD_CATALOG_ENCRYPTION_H
#define APPSHARD_CATALOG_ENCRYPTION_H

#include "layout/layout.h"
#include "server/status.h"

bool encryption_is_on(const call_t *call);

/* Refuses a client that encrypts, unless the layout is just the collection of the logical name. */
MUST_CHECK status_t encryption_check_layout(call_t *call, const layout_t *layout);
/* Refuses any client with encryption, for a job that copies or compares whole collections. */
MUST_CHECK status_t encryption_check_job(call_t *call);

/* The refusal of a call that would copy, or search by, a value that the client has decrypted. */
RETURNS_FAILURE status_t encryption_refuse_copy(call_t *call);

#endif
