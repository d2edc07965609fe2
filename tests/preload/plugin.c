/* A plugin that brings the driver with it, and stores one document by each of three ways. */
#include <mongoc/mongoc.h>

int plugin_run(const char *uri);

static int report(bool ok, const bson_error_t *error)
{
    puts(ok ? "stored" : error->message);
    return ok ? 0 : 1;
}

int plugin_run(const char *uri)
{
    mongoc_init();
    mongoc_client_t *client = mongoc_client_new(uri);
    mongoc_collection_t *things = mongoc_client_get_collection(client, "preloaded", "things");
    mongoc_bulk_operation_t *bulk = mongoc_collection_create_bulk_operation_with_opts(things, NULL);
    bson_t *doc = BCON_NEW("uid", "a");
    bson_t *command = BCON_NEW("insert", "things", "documents", "[", BCON_DOCUMENT(doc), "]");
    bson_error_t error;
    mongoc_bulk_operation_insert(bulk, doc);
    int failures = report(mongoc_collection_insert_one(things, doc, NULL, NULL, &error), &error);
    failures += report(mongoc_bulk_operation_execute(bulk, NULL, &error) != 0, &error);
    failures += report(
        mongoc_client_command_simple(client, "preloaded", command, NULL, NULL, &error), &error);
    bson_destroy(command);
    bson_destroy(doc);
    mongoc_bulk_operation_destroy(bulk);
    mongoc_collection_destroy(things);
    mongoc_client_destroy(client);
    mongoc_cleanup();
    return failures;
}
