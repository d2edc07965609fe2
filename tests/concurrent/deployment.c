#include "concurrent/deployment.h"

#include "support/json.h"

enum { LATENCY_WINDOW_MILLISECONDS = 60000 };

const bson_t *must_run(mongoc_client_t *client, const char *database, const bson_t *command)
{
    bson_t *reply = blank();
    bson_error_t error;
    if (!mongoc_client_command_simple(client, database, command, NULL, reply, &error)) {
        printf("concurrent: %s failed: %s\n", json_text(command), error.message);
        exit(2);
    }
    return reply;
}

mongoc_client_t *deployment_connect(const deployment_t *deployment, const char *application)
{
    mongoc_uri_t *uri = mongoc_uri_new(deployment->uri);
    if (!uri) {
        printf("concurrent: %s is no URI\n", deployment->uri);
        exit(2);
    }
    mongoc_uri_set_appname(uri, application);
    mongoc_uri_set_option_as_bool(uri, MONGOC_URI_SERVERSELECTIONTRYONCE, false);
    mongoc_uri_set_option_as_int32(uri, MONGOC_URI_LOCALTHRESHOLDMS, LATENCY_WINDOW_MILLISECONDS);
    mongoc_client_t *client = mongoc_client_new_from_uri(uri);
    mongoc_client_set_error_api(client, MONGOC_ERROR_API_VERSION_2);
    mongoc_uri_destroy(uri);
    return client;
}

static void connect_to_nodes(deployment_t *deployment)
{
    const mongoc_uri_t *uri = mongoc_client_get_uri(deployment->client);
    for (const mongoc_host_list_t *host = mongoc_uri_get_hosts(uri); host; host = host->next) {
        BSON_ASSERT(deployment->node_count < MAX_NODES);
        deployment->nodes[deployment->node_count++] =
            mongoc_client_new(text_of("mongodb://%s/?directConnection=true", host->host_and_port));
    }
}

deployment_t deployment_open(const char *uri)
{
    deployment_t deployment = {.uri = uri, .name = "standalone"};
    deployment.client = deployment_connect(&deployment, "controller");
    connect_to_nodes(&deployment);
    const bson_t *hello = must_run(deployment.client, "admin", json("{'hello': 1}"));
    if (has(hello, "setName")) {
        deployment.has_transactions = true;
        deployment.has_secondaries = deployment.node_count > 1;
        bson_snprintf(deployment.name, sizeof deployment.name, "replica set of %zu",
                      deployment.node_count);
    } else if (has(hello, "msg")) {
        deployment.is_cluster = true;
        deployment.has_transactions = true;
        bson_snprintf(deployment.name, sizeof deployment.name, "cluster with %zu mongos",
                      deployment.node_count);
    }
    return deployment;
}

void deployment_close(deployment_t *deployment)
{
    for (size_t i = 0; i < deployment->node_count; i++) {
        mongoc_client_destroy(deployment->nodes[i]);
    }
    mongoc_client_destroy(deployment->client);
}
