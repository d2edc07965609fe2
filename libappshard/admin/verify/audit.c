/* Runs the two steps of an audit. */
#include "admin/verify/audit.h"

#include "admin/verify/recheck.h"
#include "base/clock.h"

enum { WRITER_GRACE_MILLISECONDS = 1500 };

static status_t compare_and_recheck(const audit_spec_t *spec, audit_result_t *result)
{
    const suspect_lists_t suspects = suspect_lists_new(&spec->job->call->arena, &spec->copies);
    TRY(compare_copies(spec, &suspects, &result->scanned));
    /* A streaming writer holds its rows back for a second, and those must not be reported as
     * missing. An audit that repairs need not wait, since writing such a row early does no harm. */
    if (!spec->repair && suspect_lists_total(&suspects) > 0) {
        clock_sleep_milliseconds(WRITER_GRACE_MILLISECONDS);
    }
    return recheck_suspects(spec, &suspects, &result->faults);
}

status_t audit_run(const audit_spec_t *spec, audit_result_t *result)
{
    call_t *call = spec->job->call;
    *result = (audit_result_t){.faults.examples = list_new(&call->call_arena)};
    const arena_t mark = call->arena;
    const status_t status = compare_and_recheck(spec, result);
    arena_rewind(&call->arena, &mark);
    return status;
}
