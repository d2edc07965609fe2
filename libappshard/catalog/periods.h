/* Puts periods in the record, and takes them out. Readers learn the periods from there, so a period
 * is recorded before its first write.
 *
 * A purge takes an expired period out in steps. It is first *leaving*: no call reads or writes it,
 * but its collections stay for the cursors that are open. Once they are dropped it is *emptied*,
 * until the purge has seen whether a late write has made them again. */
#ifndef APPSHARD_CATALOG_PERIODS_H
#define APPSHARD_CATALOG_PERIODS_H

#include "catalog/record_update.h"

typedef struct {
    periods_t of_unit[PERIOD_UNITS];
} period_lists_t;

/* These send nothing if the call's catalog has the periods. They first set aside what the record
 * does not know under their names; see catalog/unknown.h. */
MUST_CHECK status_t periods_add(call_t *call, const table_t *table, const partitions_t *partitions);
/* This is for a catalog that may be stale: it is refused if the record is locked or has a reshard.
 */
MUST_CHECK status_t periods_add_if_idle(call_t *call, const table_t *table, int32_t period);
/* It fails with FAILURE_OVERTAKEN if the record has other periods than the call's catalog. */
MUST_CHECK status_t periods_add_if_none_other(call_t *call, const table_t *table,
                                              const partitions_t *partitions);

/* Fails with APPSHARD_ERROR_KEY if the period is leaving. Unless `has_waited`, it first gives a
 * purge that is still running some seconds to drop it, and sets that flag. */
MUST_CHECK status_t periods_check_not_leaving(call_t *call, period_unit_t unit, int32_t period,
                                              bool *has_waited);
/* Refuses `what` while any period is leaving. */
MUST_CHECK status_t periods_check_none_leaving(call_t *call, const char *what);

/* Makes these the leaving periods. It is refused if the record is locked or has a reshard. */
MUST_CHECK status_t periods_take_out(call_t *call, const period_lists_t *expired);
MUST_CHECK status_t periods_leave_to_next_purge(call_t *call);
/* Makes these periods emptied, whether they are in use or leaving. `ends_leaving` says that no
 * other is leaving. */
MUST_CHECK status_t periods_note_emptied(call_t *call, const period_lists_t *dropped,
                                         bool ends_leaving);
/* Puts the emptied periods that have collections back in use, and forgets the others. */
MUST_CHECK status_t periods_settle_emptied(call_t *call);

#endif
