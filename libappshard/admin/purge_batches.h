/* Deletes the expired documents of a log without periods, in paced batches. */
#ifndef APPSHARD_ADMIN_PURGE_BATCHES_H
#define APPSHARD_ADMIN_PURGE_BATCHES_H

#include "admin/expiry.h"

/* A failure leaves the batches before it deleted, and no row without a document. */
MUST_CHECK status_t purge_delete_from_log(purge_t *purge);

#endif
