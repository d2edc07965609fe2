/* The fifteen ways to send a command: five functions on a collection, a database or a client. */
#include "api/collection.h"
#include "api/command.h"

static bool route(command_t command, const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                  bson_error_t *error)
{
    /* Only the read function falls back on the handle's read preference. */
    if (read_prefs || command.mode != COMMAND_READS) {
        command.concerns.read_prefs = read_prefs;
    }
    return command_run(&command, reply, error);
}

static command_t on_collection(const appshard_collection_t *collection, command_mode_t mode,
                               const bson_t *body, const bson_t *opts)
{
    const target_t *target = &collection->target;
    return (command_t){target->router,
                       target->client,
                       target->database,
                       collection_concerns(collection, NULL),
                       mode,
                       body,
                       opts};
}

static command_t on_database(appshard_t *shard, mongoc_client_t *client,
                             mongoc_database_t *database, command_mode_t mode, const bson_t *body,
                             const bson_t *opts)
{
    return (command_t){
        shard, client, mongoc_database_get_name(database), database_concerns(database, NULL), mode,
        body,  opts};
}

static command_t on_client(appshard_t *shard, mongoc_client_t *client, const char *database,
                           command_mode_t mode, const bson_t *body, const bson_t *opts)
{
    const concerns_t concerns = {mongoc_client_get_read_prefs(client),
                                 mongoc_client_get_read_concern(client),
                                 mongoc_client_get_write_concern(client)};
    return (command_t){shard, client, database, concerns, mode, body, opts};
}

static bool is_routed(const command_t *command)
{
    return command_is_routed(command->shard, command->database, command->body);
}

bool appshard_collection_command_simple(appshard_collection_t *collection, const bson_t *command,
                                        const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                        bson_error_t *error)
{
    const command_t call = on_collection(collection, COMMAND_PLAIN, command, NULL);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_collection_command_simple(collection->plain, command,
                                                               read_prefs, reply, error);
}

bool appshard_collection_command_with_opts(appshard_collection_t *collection, const bson_t *command,
                                           const mongoc_read_prefs_t *read_prefs,
                                           const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t call = on_collection(collection, COMMAND_PLAIN, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_collection_command_with_opts(collection->plain, command,
                                                                  read_prefs, opts, reply, error);
}

bool appshard_collection_read_command_with_opts(appshard_collection_t *collection,
                                                const bson_t *command,
                                                const mongoc_read_prefs_t *read_prefs,
                                                const bson_t *opts, bson_t *reply,
                                                bson_error_t *error)
{
    const command_t call = on_collection(collection, COMMAND_READS, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_collection_read_command_with_opts(
                                  collection->plain, command, read_prefs, opts, reply, error);
}

bool appshard_collection_write_command_with_opts(appshard_collection_t *collection,
                                                 const bson_t *command, const bson_t *opts,
                                                 bson_t *reply, bson_error_t *error)
{
    const command_t call = on_collection(collection, COMMAND_WRITES, command, opts);
    return is_routed(&call) ? route(call, NULL, reply, error)
                            : mongoc_collection_write_command_with_opts(collection->plain, command,
                                                                        opts, reply, error);
}

bool appshard_collection_read_write_command_with_opts(appshard_collection_t *collection,
                                                      const bson_t *command,
                                                      const mongoc_read_prefs_t *read_prefs,
                                                      const bson_t *opts, bson_t *reply,
                                                      bson_error_t *error)
{
    const command_t call = on_collection(collection, COMMAND_READS_WRITES, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_collection_read_write_command_with_opts(
                                  collection->plain, command, read_prefs, opts, reply, error);
}

bool appshard_database_command_simple(appshard_t *shard, mongoc_client_t *client,
                                      mongoc_database_t *database, const bson_t *command,
                                      const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                      bson_error_t *error)
{
    const command_t call = on_database(shard, client, database, COMMAND_PLAIN, command, NULL);
    return is_routed(&call)
               ? route(call, read_prefs, reply, error)
               : mongoc_database_command_simple(database, command, read_prefs, reply, error);
}

bool appshard_database_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                         mongoc_database_t *database, const bson_t *command,
                                         const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                         bson_t *reply, bson_error_t *error)
{
    const command_t call = on_database(shard, client, database, COMMAND_PLAIN, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_database_command_with_opts(database, command, read_prefs, opts,
                                                                reply, error);
}

bool appshard_database_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                              mongoc_database_t *database, const bson_t *command,
                                              const mongoc_read_prefs_t *read_prefs,
                                              const bson_t *opts, bson_t *reply,
                                              bson_error_t *error)
{
    const command_t call = on_database(shard, client, database, COMMAND_READS, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_database_read_command_with_opts(database, command, read_prefs,
                                                                     opts, reply, error);
}

bool appshard_database_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *command,
                                               const bson_t *opts, bson_t *reply,
                                               bson_error_t *error)
{
    const command_t call = on_database(shard, client, database, COMMAND_WRITES, command, opts);
    return is_routed(&call)
               ? route(call, NULL, reply, error)
               : mongoc_database_write_command_with_opts(database, command, opts, reply, error);
}

bool appshard_database_read_write_command_with_opts(
    appshard_t *shard, mongoc_client_t *client, mongoc_database_t *database, const bson_t *command,
    const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t call =
        on_database(shard, client, database, COMMAND_READS_WRITES, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_database_read_write_command_with_opts(
                                  database, command, read_prefs, opts, reply, error);
}

bool appshard_client_command_simple(appshard_t *shard, mongoc_client_t *client,
                                    const char *database, const bson_t *command,
                                    const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                    bson_error_t *error)
{
    const command_t call = on_client(shard, client, database, COMMAND_PLAIN, command, NULL);
    return is_routed(&call)
               ? route(call, read_prefs, reply, error)
               : mongoc_client_command_simple(client, database, command, read_prefs, reply, error);
}

bool appshard_client_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                       const char *database, const bson_t *command,
                                       const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                       bson_t *reply, bson_error_t *error)
{
    const command_t call = on_client(shard, client, database, COMMAND_PLAIN, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_client_command_with_opts(client, database, command, read_prefs,
                                                              opts, reply, error);
}

bool appshard_client_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                            const char *database, const bson_t *command,
                                            const mongoc_read_prefs_t *read_prefs,
                                            const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t call = on_client(shard, client, database, COMMAND_READS, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_client_read_command_with_opts(client, database, command,
                                                                   read_prefs, opts, reply, error);
}

bool appshard_client_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                             const char *database, const bson_t *command,
                                             const bson_t *opts, bson_t *reply, bson_error_t *error)
{
    const command_t call = on_client(shard, client, database, COMMAND_WRITES, command, opts);
    return is_routed(&call) ? route(call, NULL, reply, error)
                            : mongoc_client_write_command_with_opts(client, database, command, opts,
                                                                    reply, error);
}

bool appshard_client_read_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                                  const char *database, const bson_t *command,
                                                  const mongoc_read_prefs_t *read_prefs,
                                                  const bson_t *opts, bson_t *reply,
                                                  bson_error_t *error)
{
    const command_t call = on_client(shard, client, database, COMMAND_READS_WRITES, command, opts);
    return is_routed(&call) ? route(call, read_prefs, reply, error)
                            : mongoc_client_read_write_command_with_opts(
                                  client, database, command, read_prefs, opts, reply, error);
}
