/* libappshard: one logical MongoDB collection, stored as many physical ones.
 *
 * Errors. A call that fails says so as its mongoc_ namesake does, and fills `error` unless that is
 * NULL. Errors of the server and the driver keep their domain and code. The library's own have
 * the domain APPSHARD_ERROR_DOMAIN, and their message starts with "appshard:".
 *
 * Replies. A `bson_t *reply` may be NULL. Otherwise it is initialised by the call, also on
 * failure, and the caller destroys it with bson_destroy().
 *
 * Threads. An appshard_t may be shared by all threads. Every other object belongs to one
 * mongoc_client_t and, like it, to one thread at a time. Only a writer, and a shard that has been
 * lent a pool, use further clients.
 *
 * Ownership. Arguments are borrowed for the length of the call unless a function says otherwise.
 * Each object that a function returns is the caller's, to be freed with its _destroy function,
 * which also takes NULL. Objects may be destroyed in any order, except that a cursor or a writer
 * must go before its client.
 *
 * The driver. The library is built for one major version of libmongoc, and has the namesakes of the
 * functions that this has. */
#ifndef APPSHARD_H
#define APPSHARD_H

struct addrinfo; /* the driver's headers name it, and a strict -std= hides it from them */

#include <mongoc/mongoc.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif

#define APPSHARD_VERSION "1.2.0"
#define APPSHARD_MAJOR_VERSION 1
#define APPSHARD_MINOR_VERSION 2
#define APPSHARD_CHECK_VERSION(major, minor)                                                       \
    (APPSHARD_MAJOR_VERSION > (major) ||                                                           \
     (APPSHARD_MAJOR_VERSION == (major) && APPSHARD_MINOR_VERSION >= (minor)))

#define APPSHARD_ERROR_DOMAIN 0x41505348U /* "APSH" */

typedef enum {
    APPSHARD_ERROR_CONFIG = 90001,  /* shard.ini cannot be read, or is wrong */
    APPSHARD_ERROR_LAYOUT = 90002,  /* what is stored does not fit shard.ini */
    APPSHARD_ERROR_REFUSED = 90003, /* the call cannot be answered as one collection would */
    APPSHARD_ERROR_KEY = 90004,     /* a document has no place, or its period is refused */
    APPSHARD_ERROR_LIMIT = 90005,   /* a limit of the library or the server would be passed */
    APPSHARD_ERROR_BEHIND = 90006,  /* the log has the write, and a query table does not yet */
    APPSHARD_ERROR_STOPPED = 90007  /* by a progress function, or by an ordered writer's failure */
} appshard_error_code_t;

typedef struct appshard appshard_t;
typedef struct appshard_collection appshard_collection_t;
typedef struct appshard_cursor appshard_cursor_t;
typedef struct appshard_bulk_operation appshard_bulk_operation_t;

/* ---- The configuration ---- */

/* The version of the library that is running; static. */
const char *appshard_version(void);

/* Reads and checks a shard.ini. A NULL path means $APPSHARD_CONFIG, else "shard.ini". Returns
 * NULL with APPSHARD_ERROR_CONFIG, which names the file, the line and the likely fix. */
appshard_t *appshard_new(const char *path, bson_error_t *error);
/* The same from the text of such a file. */
appshard_t *appshard_new_from_text(const char *text, bson_error_t *error);
void appshard_destroy(appshard_t *shard);

/* The file that the shard was read from, as it was named, or "(text)". The shard owns it. */
const char *appshard_get_path(const appshard_t *shard);

/* $APPSHARD_URI, else the uri of [client], else NULL. The library itself never connects to it.
 * The shard or the environment owns it. It may hold a password. */
const char *appshard_get_uri(const appshard_t *shard);
/* Lends the shard a pool, so that a pipeline which groups can read on up to `workers` connections
 * at once. With 0, that is the `workers` of [client]. It serves calls without a session whose
 * client has the pool's URI, and never waits for the pool. A NULL pool takes it back, which must
 * happen before the pool is destroyed. No call of the shard's may run meanwhile. */
void appshard_use_pool(appshard_t *shard, mongoc_client_pool_t *pool, uint32_t workers);
/* Whether the name is a logical collection, or one of its query tables. No I/O. */
bool appshard_is_listed(const appshard_t *shard, const char *database, const char *collection);
/* The time_field of a listed collection, or NULL. The shard owns it. */
const char *appshard_get_time_field(const appshard_t *shard, const char *database,
                                    const char *collection);
/* The key fields of a listed collection's tables, one for each `index` from 0, and then NULL. A
 * field comes once for each table that has it. The shard owns them. */
const char *appshard_get_key_field(const appshard_t *shard, const char *database,
                                   const char *collection, size_t index);

/* The layouts with their defaults filled in, as `appshard check --json` prints them. No I/O. */
void appshard_describe(const appshard_t *shard, bson_t *reply);

/* ---- Handles ---- */

/* In place of mongoc_client_get_collection(). No I/O, and never NULL. Calls on a collection that
 * shard.ini does not list go straight to the driver. */
appshard_collection_t *appshard_get_collection(appshard_t *shard, mongoc_client_t *client,
                                               const char *database, const char *collection);
/* In place of mongoc_database_get_collection(). `client` is the one that `database` came from. */
appshard_collection_t *appshard_database_get_collection(appshard_t *shard, mongoc_client_t *client,
                                                        mongoc_database_t *database,
                                                        const char *collection);

/* Takes over a cursor of the driver's, such as one from
 * mongoc_database_find_collections_with_opts(), so that renamed cursor calls can read it. NULL
 * gives NULL. */
appshard_cursor_t *appshard_cursor_wrap(mongoc_cursor_t *cursor);
/* Says which shard a bulk operation from appshard_bulk_operation_new() belongs to. A program that
 * has only one appshard_t need not. The shard must not be NULL, and may be destroyed first. */
void appshard_bulk_operation_set_shard(appshard_bulk_operation_t *bulk, appshard_t *shard);

/* ---- The driver's calls ----
 *
 * Each takes the arguments of its mongoc_ namesake, and has its ownership, thread rules and
 * errors. docs/functions.md lists where one differs. */

void appshard_collection_destroy(appshard_collection_t *collection);
appshard_collection_t *appshard_collection_copy(appshard_collection_t *collection);
const char *appshard_collection_get_name(appshard_collection_t *collection);
const mongoc_read_prefs_t *
appshard_collection_get_read_prefs(const appshard_collection_t *collection);
void appshard_collection_set_read_prefs(appshard_collection_t *collection,
                                        const mongoc_read_prefs_t *read_prefs);
const mongoc_read_concern_t *
appshard_collection_get_read_concern(const appshard_collection_t *collection);
void appshard_collection_set_read_concern(appshard_collection_t *collection,
                                          const mongoc_read_concern_t *read_concern);
const mongoc_write_concern_t *
appshard_collection_get_write_concern(const appshard_collection_t *collection);
void appshard_collection_set_write_concern(appshard_collection_t *collection,
                                           const mongoc_write_concern_t *write_concern);

appshard_cursor_t *appshard_collection_find_with_opts(appshard_collection_t *collection,
                                                      const bson_t *filter, const bson_t *opts,
                                                      const mongoc_read_prefs_t *read_prefs);
appshard_cursor_t *appshard_collection_aggregate(appshard_collection_t *collection,
                                                 mongoc_query_flags_t flags, const bson_t *pipeline,
                                                 const bson_t *opts,
                                                 const mongoc_read_prefs_t *read_prefs);
int64_t appshard_collection_count_documents(appshard_collection_t *collection, const bson_t *filter,
                                            const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                            bson_error_t *error);
int64_t appshard_collection_estimated_document_count(appshard_collection_t *collection,
                                                     const bson_t *opts,
                                                     const mongoc_read_prefs_t *read_prefs,
                                                     bson_t *reply, bson_error_t *error);
mongoc_change_stream_t *appshard_collection_watch(const appshard_collection_t *collection,
                                                  const bson_t *pipeline, const bson_t *opts);

bool appshard_collection_insert_one(appshard_collection_t *collection, const bson_t *document,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error);
bool appshard_collection_insert_many(appshard_collection_t *collection, const bson_t **documents,
                                     size_t n_documents, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error);
bool appshard_collection_update_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *update, const bson_t *opts, bson_t *reply,
                                    bson_error_t *error);
bool appshard_collection_update_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *update, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error);
bool appshard_collection_replace_one(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *replacement, const bson_t *opts, bson_t *reply,
                                     bson_error_t *error);
bool appshard_collection_delete_one(appshard_collection_t *collection, const bson_t *selector,
                                    const bson_t *opts, bson_t *reply, bson_error_t *error);
bool appshard_collection_delete_many(appshard_collection_t *collection, const bson_t *selector,
                                     const bson_t *opts, bson_t *reply, bson_error_t *error);
bool appshard_collection_insert(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                const bson_t *document, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error);
bool appshard_collection_update(appshard_collection_t *collection, mongoc_update_flags_t flags,
                                const bson_t *selector, const bson_t *update,
                                const mongoc_write_concern_t *write_concern, bson_error_t *error);
bool appshard_collection_remove(appshard_collection_t *collection, mongoc_remove_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error);
bool appshard_collection_find_and_modify_with_opts(appshard_collection_t *collection,
                                                   const bson_t *query,
                                                   const mongoc_find_and_modify_opts_t *opts,
                                                   bson_t *reply, bson_error_t *error);
bool appshard_collection_find_and_modify(appshard_collection_t *collection, const bson_t *query,
                                         const bson_t *sort, const bson_t *update,
                                         const bson_t *fields, bool remove, bool upsert,
                                         bool return_new, bson_t *reply, bson_error_t *error);
appshard_bulk_operation_t *
appshard_collection_create_bulk_operation_with_opts(appshard_collection_t *collection,
                                                    const bson_t *opts);

bool appshard_collection_drop(appshard_collection_t *collection, bson_error_t *error);
bool appshard_collection_drop_with_opts(appshard_collection_t *collection, const bson_t *opts,
                                        bson_error_t *error);
bool appshard_collection_rename(appshard_collection_t *collection, const char *new_db,
                                const char *new_name, bool drop_target_before_rename,
                                bson_error_t *error);
bool appshard_collection_rename_with_opts(appshard_collection_t *collection, const char *new_db,
                                          const char *new_name, bool drop_target_before_rename,
                                          const bson_t *opts, bson_error_t *error);
bool appshard_collection_drop_index(appshard_collection_t *collection, const char *index_name,
                                    bson_error_t *error);
bool appshard_collection_drop_index_with_opts(appshard_collection_t *collection,
                                              const char *index_name, const bson_t *opts,
                                              bson_error_t *error);
appshard_cursor_t *appshard_collection_find_indexes_with_opts(appshard_collection_t *collection,
                                                              const bson_t *opts);
char *appshard_collection_keys_to_index_string(const bson_t *keys);

bool appshard_collection_command_simple(appshard_collection_t *collection, const bson_t *command,
                                        const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                        bson_error_t *error);
bool appshard_collection_command_with_opts(appshard_collection_t *collection, const bson_t *command,
                                           const mongoc_read_prefs_t *read_prefs,
                                           const bson_t *opts, bson_t *reply, bson_error_t *error);
bool appshard_collection_read_command_with_opts(appshard_collection_t *collection,
                                                const bson_t *command,
                                                const mongoc_read_prefs_t *read_prefs,
                                                const bson_t *opts, bson_t *reply,
                                                bson_error_t *error);
bool appshard_collection_write_command_with_opts(appshard_collection_t *collection,
                                                 const bson_t *command, const bson_t *opts,
                                                 bson_t *reply, bson_error_t *error);
bool appshard_collection_read_write_command_with_opts(appshard_collection_t *collection,
                                                      const bson_t *command,
                                                      const mongoc_read_prefs_t *read_prefs,
                                                      const bson_t *opts, bson_t *reply,
                                                      bson_error_t *error);

bool appshard_cursor_next(appshard_cursor_t *cursor, const bson_t **document);
bool appshard_cursor_more(appshard_cursor_t *cursor);
const bson_t *appshard_cursor_current(const appshard_cursor_t *cursor);
bool appshard_cursor_error(appshard_cursor_t *cursor, bson_error_t *error);
bool appshard_cursor_error_document(appshard_cursor_t *cursor, bson_error_t *error,
                                    const bson_t **reply);
appshard_cursor_t *appshard_cursor_clone(const appshard_cursor_t *cursor);
void appshard_cursor_destroy(appshard_cursor_t *cursor);
void appshard_cursor_get_host(appshard_cursor_t *cursor, mongoc_host_list_t *host);
int64_t appshard_cursor_get_id(const appshard_cursor_t *cursor);
void appshard_cursor_set_batch_size(appshard_cursor_t *cursor, uint32_t batch_size);
uint32_t appshard_cursor_get_batch_size(const appshard_cursor_t *cursor);
bool appshard_cursor_set_limit(appshard_cursor_t *cursor, int64_t limit);
int64_t appshard_cursor_get_limit(const appshard_cursor_t *cursor);
bool appshard_cursor_set_server_id(appshard_cursor_t *cursor, uint32_t server_id);
uint32_t appshard_cursor_get_server_id(const appshard_cursor_t *cursor);
bool appshard_cursor_set_hint(appshard_cursor_t *cursor, uint32_t server_id);
uint32_t appshard_cursor_get_hint(const appshard_cursor_t *cursor);
void appshard_cursor_set_max_await_time_ms(appshard_cursor_t *cursor, uint32_t max_await_time_ms);
uint32_t appshard_cursor_get_max_await_time_ms(const appshard_cursor_t *cursor);
appshard_cursor_t *appshard_cursor_new_from_command_reply_with_opts(mongoc_client_t *client,
                                                                    bson_t *reply,
                                                                    const bson_t *opts);

appshard_bulk_operation_t *appshard_bulk_operation_new(bool ordered);
void appshard_bulk_operation_destroy(appshard_bulk_operation_t *bulk);
uint32_t appshard_bulk_operation_execute(appshard_bulk_operation_t *bulk, bson_t *reply,
                                         bson_error_t *error);
void appshard_bulk_operation_insert(appshard_bulk_operation_t *bulk, const bson_t *document);
bool appshard_bulk_operation_insert_with_opts(appshard_bulk_operation_t *bulk,
                                              const bson_t *document, const bson_t *opts,
                                              bson_error_t *error);
void appshard_bulk_operation_remove(appshard_bulk_operation_t *bulk, const bson_t *selector);
bool appshard_bulk_operation_remove_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *opts,
                                                   bson_error_t *error);
void appshard_bulk_operation_remove_one(appshard_bulk_operation_t *bulk, const bson_t *selector);
bool appshard_bulk_operation_remove_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *opts,
                                                  bson_error_t *error);
void appshard_bulk_operation_replace_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                         const bson_t *document, bool upsert);
bool appshard_bulk_operation_replace_one_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error);
void appshard_bulk_operation_update(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                    const bson_t *document, bool upsert);
bool appshard_bulk_operation_update_many_with_opts(appshard_bulk_operation_t *bulk,
                                                   const bson_t *selector, const bson_t *document,
                                                   const bson_t *opts, bson_error_t *error);
void appshard_bulk_operation_update_one(appshard_bulk_operation_t *bulk, const bson_t *selector,
                                        const bson_t *document, bool upsert);
bool appshard_bulk_operation_update_one_with_opts(appshard_bulk_operation_t *bulk,
                                                  const bson_t *selector, const bson_t *document,
                                                  const bson_t *opts, bson_error_t *error);
void appshard_bulk_operation_set_bypass_document_validation(appshard_bulk_operation_t *bulk,
                                                            bool bypass);
void appshard_bulk_operation_set_comment(appshard_bulk_operation_t *bulk,
                                         const bson_value_t *comment);
void appshard_bulk_operation_set_let(appshard_bulk_operation_t *bulk, const bson_t *let);
void appshard_bulk_operation_set_write_concern(appshard_bulk_operation_t *bulk,
                                               const mongoc_write_concern_t *write_concern);
const mongoc_write_concern_t *
appshard_bulk_operation_get_write_concern(const appshard_bulk_operation_t *bulk);
void appshard_bulk_operation_set_database(appshard_bulk_operation_t *bulk, const char *database);
void appshard_bulk_operation_set_collection(appshard_bulk_operation_t *bulk,
                                            const char *collection);
void appshard_bulk_operation_set_client(appshard_bulk_operation_t *bulk, void *client);
void appshard_bulk_operation_set_client_session(appshard_bulk_operation_t *bulk,
                                                mongoc_client_session_t *client_session);
void appshard_bulk_operation_set_server_id(appshard_bulk_operation_t *bulk, uint32_t server_id);
uint32_t appshard_bulk_operation_get_server_id(const appshard_bulk_operation_t *bulk);

#if MONGOC_CHECK_VERSION(1, 24, 0)
bool appshard_collection_create_indexes_with_opts(appshard_collection_t *collection,
                                                  mongoc_index_model_t *const *models,
                                                  size_t n_models, const bson_t *opts,
                                                  bson_t *reply, bson_error_t *error);
#endif

/* Those that driver 2 dropped are here where the driver has them. */
#if MONGOC_MAJOR_VERSION < 2
appshard_cursor_t *appshard_collection_find(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, uint32_t skip,
                                            uint32_t limit, uint32_t batch_size,
                                            const bson_t *query, const bson_t *fields,
                                            const mongoc_read_prefs_t *read_prefs);
appshard_cursor_t *appshard_collection_command(appshard_collection_t *collection,
                                               mongoc_query_flags_t flags, uint32_t skip,
                                               uint32_t limit, uint32_t batch_size,
                                               const bson_t *command, const bson_t *fields,
                                               const mongoc_read_prefs_t *read_prefs);
int64_t appshard_collection_count(appshard_collection_t *collection, mongoc_query_flags_t flags,
                                  const bson_t *query, int64_t skip, int64_t limit,
                                  const mongoc_read_prefs_t *read_prefs, bson_error_t *error);
int64_t appshard_collection_count_with_opts(appshard_collection_t *collection,
                                            mongoc_query_flags_t flags, const bson_t *query,
                                            int64_t skip, int64_t limit, const bson_t *opts,
                                            const mongoc_read_prefs_t *read_prefs,
                                            bson_error_t *error);
bool appshard_collection_insert_bulk(appshard_collection_t *collection, mongoc_insert_flags_t flags,
                                     const bson_t **documents, uint32_t n_documents,
                                     const mongoc_write_concern_t *write_concern,
                                     bson_error_t *error);
bool appshard_collection_save(appshard_collection_t *collection, const bson_t *document,
                              const mongoc_write_concern_t *write_concern, bson_error_t *error);
bool appshard_collection_delete(appshard_collection_t *collection, mongoc_delete_flags_t flags,
                                const bson_t *selector, const mongoc_write_concern_t *write_concern,
                                bson_error_t *error);
const bson_t *appshard_collection_get_last_error(const appshard_collection_t *collection);
appshard_bulk_operation_t *
appshard_collection_create_bulk_operation(appshard_collection_t *collection, bool ordered,
                                          const mongoc_write_concern_t *write_concern);
bool appshard_collection_create_index(appshard_collection_t *collection, const bson_t *keys,
                                      const mongoc_index_opt_t *opt, bson_error_t *error);
bool appshard_collection_create_index_with_opts(appshard_collection_t *collection,
                                                const bson_t *keys, const mongoc_index_opt_t *opt,
                                                const bson_t *opts, bson_t *reply,
                                                bson_error_t *error);
bool appshard_collection_ensure_index(appshard_collection_t *collection, const bson_t *keys,
                                      const mongoc_index_opt_t *opt, bson_error_t *error);
appshard_cursor_t *appshard_collection_find_indexes(appshard_collection_t *collection,
                                                    bson_error_t *error);
bool appshard_collection_stats(appshard_collection_t *collection, const bson_t *options,
                               bson_t *reply, bson_error_t *error);
bool appshard_collection_validate(appshard_collection_t *collection, const bson_t *options,
                                  bson_t *reply, bson_error_t *error);
bool appshard_cursor_is_alive(const appshard_cursor_t *cursor);
appshard_cursor_t *appshard_cursor_new_from_command_reply(mongoc_client_t *client, bson_t *reply,
                                                          uint32_t server_id);
void appshard_bulk_operation_delete(appshard_bulk_operation_t *bulk, const bson_t *selector);
void appshard_bulk_operation_delete_one(appshard_bulk_operation_t *bulk, const bson_t *selector);
void appshard_bulk_operation_set_hint(appshard_bulk_operation_t *bulk, uint32_t server_id);
uint32_t appshard_bulk_operation_get_hint(const appshard_bulk_operation_t *bulk);
#endif

/* ---- Commands through a client or a database ----
 *
 * For commands that may name a logical collection. Each is its mongoc_ namesake with the shard in
 * front, and for a database also the client that it came from. */

bool appshard_client_command_simple(appshard_t *shard, mongoc_client_t *client,
                                    const char *database, const bson_t *command,
                                    const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                    bson_error_t *error);
bool appshard_client_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                       const char *database, const bson_t *command,
                                       const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                       bson_t *reply, bson_error_t *error);
bool appshard_client_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                            const char *database, const bson_t *command,
                                            const mongoc_read_prefs_t *read_prefs,
                                            const bson_t *opts, bson_t *reply, bson_error_t *error);
bool appshard_client_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                             const char *database, const bson_t *command,
                                             const bson_t *opts, bson_t *reply,
                                             bson_error_t *error);
bool appshard_client_read_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                                  const char *database, const bson_t *command,
                                                  const mongoc_read_prefs_t *read_prefs,
                                                  const bson_t *opts, bson_t *reply,
                                                  bson_error_t *error);
bool appshard_database_command_simple(appshard_t *shard, mongoc_client_t *client,
                                      mongoc_database_t *database, const bson_t *command,
                                      const mongoc_read_prefs_t *read_prefs, bson_t *reply,
                                      bson_error_t *error);
bool appshard_database_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                         mongoc_database_t *database, const bson_t *command,
                                         const mongoc_read_prefs_t *read_prefs, const bson_t *opts,
                                         bson_t *reply, bson_error_t *error);
bool appshard_database_read_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                              mongoc_database_t *database, const bson_t *command,
                                              const mongoc_read_prefs_t *read_prefs,
                                              const bson_t *opts, bson_t *reply,
                                              bson_error_t *error);
bool appshard_database_write_command_with_opts(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *command,
                                               const bson_t *opts, bson_t *reply,
                                               bson_error_t *error);
bool appshard_database_read_write_command_with_opts(
    appshard_t *shard, mongoc_client_t *client, mongoc_database_t *database, const bson_t *command,
    const mongoc_read_prefs_t *read_prefs, const bson_t *opts, bson_t *reply, bson_error_t *error);
appshard_cursor_t *appshard_database_aggregate(appshard_t *shard, mongoc_client_t *client,
                                               mongoc_database_t *database, const bson_t *pipeline,
                                               const bson_t *opts,
                                               const mongoc_read_prefs_t *read_prefs);

/* These streams show each log under its logical name, and nothing else of a layout. */
mongoc_change_stream_t *appshard_database_watch(appshard_t *shard, mongoc_client_t *client,
                                                const mongoc_database_t *database,
                                                const bson_t *pipeline, const bson_t *opts);
mongoc_change_stream_t *appshard_client_watch(appshard_t *shard, mongoc_client_t *client,
                                              const bson_t *pipeline, const bson_t *opts);

/* ---- The streaming writer ----
 *
 * For a steady flow of new documents. It gathers them, and writes the log and each bucket in large
 * batches. It belongs to the thread that has its collection's client, unless it is `shared`.
 *
 * Each document that is added is reported once, as failed or as stored. The callbacks run one at a
 * time, within appshard_writer_add(), _poll(), _flush() or _destroy() and on their thread. Set them
 * before the first document. Their arguments last until they return. */

typedef struct appshard_writer appshard_writer_t;

/* Reports a document that the log did not take. After a network error it may have been stored all
 * the same. */
typedef void (*appshard_writer_failure_fn)(const bson_t *document, uint64_t tag,
                                           const bson_error_t *error, void *context);

/* Reports documents that are now stored, in the order in which they were added. If `warning` is
 * NULL, they are in every table under the write concern. Otherwise the log has them, and it says
 * what failed afterwards: their rows are left to recovery, or the write concern is unconfirmed. */
typedef void (*appshard_writer_stored_fn)(const uint64_t *tags, size_t count,
                                          const bson_error_t *warning, void *context);

/* `opts` may be NULL, or have:
 *   maxBytes  about how much memory the writer may hold; 64 MB
 *   maxAgeMS  how long a document may wait for its batch to fill; 1000
 *   ordered   true to store nothing after the first failure of a document or a batch; false
 *   atomic    true to store each batch and its rows in one transaction, where the server can; false
 *   shared    true to let any threads add, poll and flush at once; it needs a pool; false
 * With a `pool` of the collection's deployment, the writer borrows up to two clients until it is
 * destroyed, and writes on threads of its own. Without, it writes within the caller's calls, and
 * so sees a batch's age only then. The write concern is the collection's, which may be destroyed.
 * Returns NULL with APPSHARD_ERROR_REFUSED for a bad option, a collection that is not listed, or a
 * shared writer that gets no client from its pool. In a child of fork(), an add or a flush on the
 * parent's writer fails with that code too, and a poll or a destroy does nothing. */
appshard_writer_t *appshard_writer_new(appshard_collection_t *collection,
                                       mongoc_client_pool_t *pool, const bson_t *opts,
                                       bson_error_t *error);
void appshard_writer_on_failure(appshard_writer_t *writer, appshard_writer_failure_fn report,
                                void *context);
void appshard_writer_on_stored(appshard_writer_t *writer, appshard_writer_stored_fn report,
                               void *context);
/* Copies the document, and waits while the writer is full. `tag` comes back in a callback. Fails
 * for a document that is invalid or has no place, which counts as not added and stops nothing; and
 * with APPSHARD_ERROR_STOPPED once an ordered writer has had a failure. */
bool appshard_writer_add(appshard_writer_t *writer, const bson_t *document, uint64_t tag,
                         bson_error_t *error);
/* Runs the callbacks that are due, for a program that has nothing to add at present. A writer
 * without threads of its own also sends its old batches. */
void appshard_writer_poll(appshard_writer_t *writer);
/* Writes and reports all that any thread has added so far. True means that every document added
 * since the last flush, and all that this thread has added since its own, is in every table.
 * Otherwise `error` is the first failure of a batch, or else of a document; it may be of another
 * thread's. The reply has the totals so far, {insertedCount, failedCount}. */
bool appshard_writer_flush(appshard_writer_t *writer, bson_t *reply, bson_error_t *error);
/* Flushes first, and logs a failure of that. Destroy it before its pool and its client, once
 * no other thread uses it. */
void appshard_writer_destroy(appshard_writer_t *writer);

/* ---- Choosing a key ----
 *
 * An analysis keeps a bounded random sample of the documents that it is offered, in their order of
 * insertion. It does no I/O, and belongs to one thread at a time. */

typedef struct appshard_analysis appshard_analysis_t;

/* `opts` has `keys`, an array of candidates as shard.ini spells them, and may have `buckets` (256)
 * and `sample` (100000). With `queries`, an array of {filter, sort, projection} or of the
 * profiler's entries, `keys` may be left out, and the report proposes a whole layout. That uses
 * `retain`, such as "2d", and `timeField`, if given; `inserts`, the count of documents that were
 * stored in the time of the queries; and `indexes`, the key patterns that exist. Returns NULL with
 * APPSHARD_ERROR_REFUSED for a bad one. */
appshard_analysis_t *appshard_analysis_new(const bson_t *opts, bson_error_t *error);

/* Counts one more document, and says whether the sample wants it. If so, give it to _add(). */
bool appshard_analysis_offer(appshard_analysis_t *analysis);
void appshard_analysis_add(appshard_analysis_t *analysis, const bson_t *document);

/* A filter that the program uses. Fails with APPSHARD_ERROR_LIMIT where it is too deep, or past
 * 16 MB of them. */
bool appshard_analysis_add_filter(appshard_analysis_t *analysis, const bson_t *filter,
                                  bson_error_t *error);

/* What `appshard analyze --json` prints. `documents` is how many the offered ones stand for, or 0
 * if all were offered. `name_space` goes into the proposed section. */
void appshard_analysis_report(appshard_analysis_t *analysis, int64_t documents,
                              const char *name_space, bson_t *reply);

void appshard_analysis_destroy(appshard_analysis_t *analysis);

/* ---- Looking inside, and upkeep ----
 *
 * Each reply is what the appshard command prints with --json; docs/command.md has the fields. On
 * a collection that is not listed, each fails with APPSHARD_ERROR_REFUSED. */

/* Called now and then from the calling thread. `step` is for people, and its words may change.
 * `total` is -1 where it is not known. Returning false ends the job with APPSHARD_ERROR_STOPPED, at
 * a point from which it can be run again. */
typedef struct {
    bool (*report)(const char *step, int64_t done, int64_t total, void *context);
    void *context;
} appshard_progress_t;

/* The plan for a command such as {find: "clicks", filter: {...}}: a read, a pipeline or a write.
 * With a NULL client it is the plan for a first generation, and a table with periods is refused.
 * `opts` may be NULL, or {run: true} to have the server do the search and tell its work. Nothing
 * is ever written. */
bool appshard_explain(appshard_t *shard, mongoc_client_t *client, const char *database,
                      const bson_t *command, const bson_t *opts, bson_t *reply,
                      bson_error_t *error);

/* What this process has done so far, for each logical collection: {collections: [{namespace,
 * targeted, multi_bucket, scatter, unsplit, covered, fetched, inserted, errors}]}. No I/O. */
void appshard_get_counters(const appshard_t *shard, bson_t *reply);

/* The jobs below run on the collection's client and thread. `opts` and `progress` may be NULL. An
 * option that a job does not take is APPSHARD_ERROR_REFUSED. Each can be interrupted and run again.
 *   dryRun  true to change nothing, and report what would be done
 *   rate    the most documents to handle in a second */

/* Makes every physical collection and index ahead of time; of a table with periods, the present
 * period's. On a sharded cluster it spreads them over the shards. Takes `ahead`, an integer from 0
 * to 1000, to make so many of the next periods too. */
bool appshard_admin_init(appshard_collection_t *collection, const bson_t *opts,
                         const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Documents and bytes for each table and bucket, from the server's own counts. */
bool appshard_admin_status(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Removes what is older than `retain`. It also makes the coming periods, and removes far-off ones
 * that have no documents. Takes dryRun, rate and `wait`, the seconds for which it waits for the
 * readers of an expired period; the default is 30. */
bool appshard_admin_purge(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Compares every table with the log. True means that it could; the reply's `clean` tells what it
 * found. Takes `since`, a date that bounds it by the time field. */
bool appshard_admin_verify(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* The same, and mends what it finds; `clean` tells whether it left nothing. Takes rate too, and
 * `takeBack`, to put the documents of periods that the record does not know into the log. */
bool appshard_admin_repair(appshard_collection_t *collection, const bson_t *opts,
                           const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Takes the stored layout to the configured one. Takes dryRun and rate; or one of `abandon`, to
 * give up a run that has not switched, and `cleanUp`, to drop the old data of those that have.
 * With `renameLog`, a new query table moves the log to another name, where no client without the
 * library reaches it. A refusal's reply lists all causes as `blockers`. */
bool appshard_admin_reshard(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply,
                            bson_error_t *error);

/* Puts documents that are under no layout under the configured one. Takes dryRun, rate, abandon,
 * cleanUp, and `move`, to move documents that were split by hand and lie in the wrong collection.
 */
bool appshard_admin_adopt(appshard_collection_t *collection, const bson_t *opts,
                          const appshard_progress_t *progress, bson_t *reply, bson_error_t *error);

/* Leaves one plain collection under the logical name, which calls then use as it is. A TTL index
 * takes over `retain`. Takes dryRun, rate, abandon, cleanUp, and `endRetention`, to make no such
 * index. */
bool appshard_admin_unsplit(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply,
                            bson_error_t *error);

/* The old data that the three jobs above keep until a clean-up: {collections, disk_bytes, holding}.
 * `holding` counts the collections that may have a match of `filter`, a document. With `delete` it
 * deletes the matches instead, there and in whatever else lies outside the layout in use, and
 * counts them as `deleted`. */
bool appshard_admin_retired(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply,
                            bson_error_t *error);

/* On a sharded cluster, moves each physical collection to the shard that it belongs on. Takes
 * dryRun. */
bool appshard_admin_balance(appshard_collection_t *collection, const bson_t *opts,
                            const appshard_progress_t *progress, bson_t *reply,
                            bson_error_t *error);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
