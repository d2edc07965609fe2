#include "catalog/encryption.h"

#include "server/driver_quirks.h"

bool encryption_is_on(const call_t *call)
{
    return call->target.client && quirk_client_has_encryption(call->target.client);
}

static bool is_only_logical_name(const layout_t *layout)
{
    const table_t *log = layout_log(layout);
    return !layout_has_query_tables(layout) && !table_is_partitioned(log) && log->generation == 1 &&
           log->state == TABLE_READY;
}

status_t encryption_check_layout(call_t *call, const layout_t *layout)
{
    call_t *root = call_root(call);
    if (root->client.only_decrypts || !encryption_is_on(call) || is_only_logical_name(layout)) {
        return STATUS_OK;
    }
    bool encrypts;
    TRY(quirk_client_encrypts(call, &encrypts));
    if (encrypts) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "automatic encryption goes by a collection's name, and would leave "
                              "plaintext in the collections of %s; encrypt explicitly, or leave it "
                              "out of shard.ini",
                              call_logical_namespace(call));
    }
    root->client.only_decrypts = true;
    return STATUS_OK;
}

status_t encryption_check_job(call_t *call)
{
    if (encryption_is_on(call)) {
        return encryption_refuse_copy(call);
    }
    return STATUS_OK;
}

status_t encryption_refuse_copy(call_t *call)
{
    return status_refusal(call, APPSHARD_ERROR_REFUSED,
                          "this call reads values of %s back, and automatic decryption would turn "
                          "them into plaintext; make it through a client without that option",
                          call_logical_namespace(call));
}
