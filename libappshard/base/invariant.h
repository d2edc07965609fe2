/* Checks on the library's own logic. Bad input never reaches one: it gets an error instead. */
#ifndef APPSHARD_BASE_INVARIANT_H
#define APPSHARD_BASE_INVARIANT_H

#include <bson/bson.h>

/* Aborts with the file, the line and the condition. The check stays on in release builds, because
 * a process that went on with a broken invariant could store or return wrong documents. */
#define INVARIANT(condition) BSON_ASSERT(condition)

#endif
