#include "write/result.h"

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

static void add_entry(write_result_t *result, const bson_t *entry, uint32_t domain)
{
    if (result->write_errors.count == 0) {
        result->error_domain = domain;
    }
    list_add(&result->write_errors, entry);
}

void write_result_add_server_error(call_t *call, write_result_t *result, size_t index,
                                   const bson_t *write_error, uint32_t domain)
{
    bson_t *entry = DOC(&call->arena, "index", BCON_INT32((int32_t)index));
    doc_append_except(entry, write_error,
                      NAMES("index", "ok", "codeName", "$clusterTime", "operationTime"));
    add_entry(result, entry, domain);
}

void write_result_add_error(call_t *call, write_result_t *result, size_t index, status_t failure)
{
    const bson_error_t *error = &failure->error;
    if (failure->reply) {
        write_result_add_server_error(call, result, index, failure->reply, error->domain);
        return;
    }
    const bson_t *entry =
        DOC(&call->arena, "index", BCON_INT32((int32_t)index), "code",
            BCON_INT32((int32_t)error->code), "errmsg", BCON_UTF8(error->message));
    add_entry(result, entry, error->domain);
}
