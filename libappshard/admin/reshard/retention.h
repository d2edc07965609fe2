/* No purge looks after a plain collection, so an unsplit hands `retain` over to a TTL index. */
#ifndef APPSHARD_ADMIN_RESHARD_RETENTION_H
#define APPSHARD_ADMIN_RESHARD_RETENTION_H

#include "admin/reshard/migration.h"

/* Refuses an unsplit if no such index can be made, unless the user has said that retention may end.
 */
MUST_CHECK status_t retention_check(const migration_t *migration);
/* Makes the index on the plain collection, unless the program has one on the time field. A dry run
 * only reports it. */
MUST_CHECK status_t retention_carry_on(const job_t *job);

#endif
