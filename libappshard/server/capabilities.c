#include "server/capabilities.h"

enum { WIRE_VERSION_OF_6_0 = 17, WIRE_VERSION_OF_8_0 = 25 };

static deployment_t deployment_of(const char *server_type)
{
    if (name_in(server_type, NAMES("Mongos", "LoadBalancer"))) {
        return DEPLOYMENT_CLUSTER;
    }
    return strcmp(server_type, "Standalone") == 0 ? DEPLOYMENT_STANDALONE : DEPLOYMENT_REPLICA_SET;
}

status_t capabilities_read(call_t *call, capabilities_t *capabilities)
{
    bson_error_t error;
    mongoc_read_prefs_t *any = mongoc_read_prefs_new(MONGOC_READ_PRIMARY_PREFERRED);
    mongoc_server_description_t *server =
        mongoc_client_select_server(call->target.client, false, any, &error);
    mongoc_read_prefs_destroy(any);
    if (!server) {
        return status_from_error(call, &error, NULL);
    }
    const int64_t wire_version =
        doc_int(mongoc_server_description_hello_response(server), "maxWireVersion");
    capabilities->deployment = deployment_of(mongoc_server_description_type(server));
    capabilities->has_transactions = capabilities->deployment != DEPLOYMENT_STANDALONE;
    capabilities->is_8_or_later = wire_version >= WIRE_VERSION_OF_8_0;
    mongoc_server_description_destroy(server);
    /* The driver does not monitor a load balancer, and so knows no version for it. */
    if (wire_version != 0 && wire_version < WIRE_VERSION_OF_6_0) {
        return status_refusal(call, APPSHARD_ERROR_REFUSED,
                              "the server is older than MongoDB 6.0; upgrade it");
    }
    return STATUS_OK;
}

bool capabilities_failure_shows_arbiter(const capabilities_t *capabilities, status_t failure)
{
    /* Since MongoDB 5.0 that read concern cannot be turned off, so the code has no other cause. */
    return capabilities->deployment == DEPLOYMENT_CLUSTER &&
           status_has_code(failure, SERVER_READ_CONCERN_MAJORITY_NOT_ENABLED);
}
