#include "admin/last_run.h"

#include "catalog/catalog.h"
#include "catalog/metadata_write.h"
#include "plan/filter.h"

status_t last_run_note(call_t *call, const char *job, const bson_t *outcome)
{
    if (!record_exists(catalog_record(call))) {
        return STATUS_OK;
    }
    arena_t *arena = &call->arena;
    bson_t *update = DOC(arena, "$currentDate", "{", "at", BCON_BOOL(true), "}");
    if (outcome) {
        BSON_APPEND_DOCUMENT(update, "$set", outcome);
    }
    const bson_t *command =
        DOC(arena, "update", LAYOUTS_COLLECTION, "updates", "[", "{", "q", "{", "_id", "{",
            "collection", BCON_UTF8(call_logical(call)), "job", BCON_UTF8(job), "}", "}", "u",
            BCON_DOCUMENT(update), "upsert", BCON_BOOL(true), "}", "]");
    return status_tolerate_kind(metadata_write_documents(call, command), FAILURE_UNAUTHORIZED);
}

status_t last_run_report(call_t *call, bson_t *report)
{
    arena_t *arena = &call->arena;
    const bson_t *filter = filter_and(arena, record_companions_filter(arena, call_logical(call)),
                                      DOC(arena, "_id.job", "{", "$type", "string", "}"));
    const bson_t *command = DOC(arena, "find", LAYOUTS_COLLECTION, "filter", BCON_DOCUMENT(filter));
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        const bson_t *run = iter_doc(arena, &element);
        BSON_APPEND_DOCUMENT(report, arena_printf(arena, "last_%s", doc_string(run, "_id.job")),
                             doc_except(arena, run, NAMES("_id")));
    }
    return STATUS_OK;
}
