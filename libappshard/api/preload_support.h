/* What libappshard exports for libappshard-mongoc alone. The two are released together, and no
 * program may rely on these. */
#ifndef APPSHARD_API_PRELOAD_SUPPORT_H
#define APPSHARD_API_PRELOAD_SUPPORT_H

#include <appshard.h>

#pragma GCC visibility push(default)

/* Whether the handle that this thread is asking the driver for is for a physical collection. */
bool appshard_preload_wants_driver_handle(void);

#pragma GCC visibility pop

#endif
