#include "admin/reshard/blockers.h"

status_t blockers_note(blockers_t *blockers, status_t checked)
{
    if (!status_is_ours(checked) || checked->error.code == APPSHARD_ERROR_STOPPED) {
        return checked;
    }
    VEC_PUSH(&blockers->call->call_arena, blockers->refusals, checked);
    return STATUS_OK;
}

status_t blockers_conclude(const blockers_t *blockers, const job_t *job)
{
    if (blockers->refusals.count == 0) {
        return STATUS_OK;
    }
    list_t texts = list_new(&blockers->call->arena);
    VEC_EACH (i, blockers->refusals) {
        list_add_string(&texts, status_reason(blockers->refusals.items[i]));
    }
    BSON_APPEND_ARRAY(job->report, "blockers", texts.doc);
    return blockers->refusals.items[0];
}
