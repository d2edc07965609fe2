/* The public functions that send a raw command: five each on a collection, a database and a client.
 * A command that is not routed goes to the driver's function of the same name. */
#include "api/collection.h"
#include "api/command.h"
#include "api/command_routing.h"

static command_t on_collection(const appshard_collection_t *collection, command_mode_t mode,
                               const bson_t *body, const bson_t *opts)
{
    return (command_t){.router = collection->target.router,
                       .client = collection->target.client,
                       .database = collection->target.database,
                       .concerns = collection_concerns(collection, NULL),
                       .mode = mode,
                       .body = body,
                       .opts = opts};
}

static command_t on_database(appshard_t *router, mongoc_client_t *client,
                             mongoc_database_t *database, command_mode_t mode, const bson_t *body,
                             const bson_t *opts)
{
    return (command_t){.router = router,
                       .client = client,
                       .database = mongoc_database_get_name(database),
                       .concerns = database_concerns(database, NULL),
                       .mode = mode,
                       .body = body,
                       .opts = opts};
}

static command_t on_client(appshard_t *router, mongoc_client_t *client, const char *database,
                           command_mode_t mode, const bson_t *body, const bson_t *opts)
{
    const concerns_t concerns = {.read_prefs = mongoc_client_get_read_prefs(client),
                                 .read_concern = mongoc_client_get_read_concern(client),
                                 .write_concern = mongoc_client_get_write_concern(client)};
    return (command_t){.router = router,
                       .client = client,
                       .database = database,
                       .concerns = concerns,
                       .mode = mode,
                       .body = body,
                       .opts = opts};
}

static bool is_routed(const command_t *command)
{
    return command_is_routed(command->router, command->database, command->body);
}

static bool run_routed(command_t command, const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                       bson_error_t *error)
{
    /* Of the driver's functions, only read_command falls back on the handle's read preference. */
    if (read_prefs || command.mode != COMMAND_READS) {
        command.concerns.read_prefs = read_prefs;
    }
    return command_run(&command, reply, error);
}

bool appshard_collection_command_simple(appshard_collection_t *collection, const bson_t *command,
                                        const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                        bson_error_t *error)
{
    const command_t raw = on_collection(collection, COMMAND_GENERIC, command, NULL);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_collection_command_simple(collection->driver, command, read_prefs, reply, error);
}

bool appshard_collection_command_with_opts(appshard_collection_t *collection, const bson_t *command,
                                           const mongoc_read_prefs_t *read_prefs,
                                           const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_collection(collection, COMMAND_GENERIC, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_collection_command_with_opts(collection->driver, command, read_prefs, opts, reply,
                                               error);
}

bool appshard_collection_read_command_with_opts(appshard_collection_t *collection,
                                                const bson_t *command,
                                                const mongoc_read_prefs_t *read_prefs,
                                                const bson_t *opts, bson_t *reply,
                                                bson_error_t *error)
{
    const command_t raw = on_collection(collection, COMMAND_READS, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_collection_read_command_with_opts(collection->driver, command, read_prefs, opts,
                                                    reply, error);
}

bool appshard_collection_write_command_with_opts(appshard_collection_t *collection,
                                                 const bson_t *command, const bson_t *opts,
                                                 bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_collection(collection, COMMAND_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, NULL, reply, error);
    }
    return mongoc_collection_write_command_with_opts(collection->driver, command, opts, reply,
                                                     error);
}

bool appshard_collection_read_write_command_with_opts(appshard_collection_t *collection,
                                                      const bson_t *command,
                                                      const mongoc_read_prefs_t *read_prefs,
                                                      const bson_t *opts, bson_t *reply,
                                                      bson_error_t *error)
{
    const command_t raw = on_collection(collection, COMMAND_READS_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_collection_read_write_command_with_opts(collection->driver, command, read_prefs,
                                                          opts, reply, error);
}

bool appshard_database_command_simple(appshard_t *shard, mongoc_client_t *client,
                                      mongoc_database_t *database, const bson_t *command,
                                      const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                      bson_error_t *error)
{
    const command_t raw = on_database(shard, client, database, COMMAND_GENERIC, command, NULL);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_database_command_simple(database, command, read_prefs, reply, error);
}

bool appshard_database_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                         mongoc_database_t *database, const bson_t *command,
                                         const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                         bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_database(shard, client, database, COMMAND_GENERIC, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_database_command_with_opts(database, command, read_prefs, opts, reply, error);
}

bool appshard_database_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                              mongoc_database_t *database, const bson_t *command,
                                              const mongoc_read_prefs_t *read_prefs,
                                              const bson_t *opts, bson_t *reply,
                                              bson_error_t *error)
{
    const command_t raw = on_database(shard, client, database, COMMAND_READS, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_database_read_command_with_opts(database, command, read_prefs, opts, reply,
                                                  error);
}

bool appshard_database_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *command,
                                               const bson_t *opts, bson_t *reply,
                                               bson_error_t *error)
{
    const command_t raw = on_database(shard, client, database, COMMAND_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, NULL, reply, error);
    }
    return mongoc_database_write_command_with_opts(database, command, opts, reply, error);
}

bool appshard_database_read_write_command_with_opts(
    appshard_t *shard, mongoc_client_t *client, mongoc_database_t *database, const bson_t *command,
    const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_database(shard, client, database, COMMAND_READS_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_database_read_write_command_with_opts(database, command, read_prefs, opts, reply,
                                                        error);
}

bool appshard_client_command_simple(appshard_t *shard, mongoc_client_t *client,
                                    const char *database, const bson_t *command,
                                    const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                    bson_error_t *error)
{
    const command_t raw = on_client(shard, client, database, COMMAND_GENERIC, command, NULL);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_client_command_simple(client, database, command, read_prefs, reply, error);
}

bool appshard_client_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                       const char *database, const bson_t *command,
                                       const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                       bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_client(shard, client, database, COMMAND_GENERIC, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_client_command_with_opts(client, database, command, read_prefs, opts, reply,
                                           error);
}

bool appshard_client_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                            const char *database, const bson_t *command,
                                            const mongoc_read_prefs_t *read_prefs,
                                            const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_client(shard, client, database, COMMAND_READS, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_client_read_command_with_opts(client, database, command, read_prefs, opts, reply,
                                                error);
}

bool appshard_client_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                             const char *database, const bson_t *command,
                                             const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t raw = on_client(shard, client, database, COMMAND_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, NULL, reply, error);
    }
    return mongoc_client_write_command_with_opts(client, database, command, opts, reply, error);
}

bool appshard_client_read_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                                  const char *database, const bson_t *command,
                                                  const mongoc_read_prefs_t *read_prefs,
                                                  const bson_t *opts, bson_t *reply,
                                                  bson_error_t *error)
{
    const command_t raw = on_client(shard, client, database, COMMAND_READS_WRITES, command, opts);
    if (is_routed(&raw)) {
        return run_routed(raw, read_prefs, reply, error);
    }
    return mongoc_client_read_write_command_with_opts(client, database, command, read_prefs, opts,
                                                      reply, error);
}
