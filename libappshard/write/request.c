#include "write/request.h"

write_result_t write_result_new(call_t *call)
{
    return (write_result_t){.upserted = list_new(&call->call_arena),
                            .write_errors = list_new(&call->call_arena)};
}

void write_result_add_upsert(call_t *call, write_result_t *result, size_t index,
                             const bson_value_t *id)
{
    if (id->value_type != BSON_TYPE_EOD) {
        bson_t *upserted = DOC(&call->arena, "index", BCON_INT32((int32_t)index));
        BSON_APPEND_VALUE(upserted, "_id", id);
        list_add(&result->upserted, upserted);
    }
}

void write_result_add_error(call_t *call, write_result_t *result, size_t index, status_t failure)
{
    const bson_error_t *error = &failure->error;
    bson_t *entry = DOC(&call->arena, "index", BCON_INT32((int32_t)index));
    if (failure->reply) {
        doc_append_except(entry, failure->reply,
                          NAMES("index", "ok", "codeName", "$clusterTime", "operationTime"));
    } else {
        BCON_APPEND(entry, "code", BCON_INT32((int32_t)error->code), "errmsg",
                    BCON_UTF8(error->message));
    }
    if (result->write_errors.count == 0) {
        result->error_domain = error->domain;
    }
    list_add(&result->write_errors, entry);
}

bool write_stops_at_error(const call_t *call, const write_request_t *request)
{
    return request->ordered || call->in_callers_transaction;
}
