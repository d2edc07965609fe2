#include "serve/upstream.h"

#include "api/preload_support.h"
#include "serve/batches.h"
#include "serve/replies.h"

static mongoc_client_pool_t *clients;
static server_facts_t facts;

bool upstream_start(mongoc_client_pool_t *pool, bson_error_t *error)
{
    clients = pool;
    arena_t arena = {0};
    bson_t *hello = arena_doc(&arena);
    link_t link = link_open();
    mongoc_read_prefs_t *any = mongoc_read_prefs_new(MONGOC_READ_PRIMARY_PREFERRED);
    const bool ok = mongoc_client_command_simple(
        link.client, "admin", DOC(&arena, "hello", BCON_INT32(1)), any, hello, error);
    facts.is_cluster = doc_has(hello, "msg");
    facts.is_standalone = !facts.is_cluster && !doc_has(hello, "setName");
    facts.wire_version = (int32_t)doc_int(hello, "maxWireVersion");
    mongoc_read_prefs_destroy(any);
    link_close(&link);
    arena_free(&arena);
    return ok;
}

const server_facts_t *upstream_facts(void)
{
    return &facts;
}

/* ---- Sessions ---- */

/* The driver cannot be told a session's id or its transaction's number. But it reads both anew for
 * each command, from the document that it shows as the id and from the member after that. */
static uint8_t *id_of(const link_t *link)
{
    return doc_value(mongoc_client_session_get_lsid(link->session), "id").value.v_binary.data;
}

static int64_t *number_of(const link_t *link)
{
    return (int64_t *)(void *)((bson_t *)mongoc_client_session_get_lsid(link->session) + 1);
}

link_t link_open(void)
{
    return (link_t){.client = mongoc_client_pool_pop(clients)};
}

const bson_t *link_join_session(arena_t *arena, link_t *link, const session_id_t *id,
                                bson_value_t after_cluster_time)
{
    const bool is_causal = after_cluster_time.value_type == BSON_TYPE_TIMESTAMP;
    mongoc_session_opt_t *options = mongoc_session_opts_new();
    mongoc_session_opts_set_causal_consistency(options, is_causal);
    bson_error_t error;
    link->session = mongoc_client_start_session(link->client, options, &error);
    mongoc_session_opts_destroy(options);
    if (!link->session) {
        return reply_from_driver(arena, NULL, &error);
    }
    memcpy(link->drivers_id.bytes, id_of(link), SESSION_ID_BYTES);
    memcpy(id_of(link), id->bytes, SESSION_ID_BYTES);
    if (is_causal) {
        mongoc_client_session_advance_operation_time(
            link->session, after_cluster_time.value.v_timestamp.timestamp,
            after_cluster_time.value.v_timestamp.increment);
    }
    return NULL;
}

const bson_t *link_begin_transaction(arena_t *arena, link_t *link, int64_t number,
                                     const char *level)
{
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_read_concern_t *concern = mongoc_read_concern_new();
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    if (level) {
        mongoc_read_concern_set_level(concern, level);
    }
    mongoc_transaction_opts_set_read_concern(options, concern);
    mongoc_transaction_opts_set_read_prefs(options, primary);
    const int64_t before = *number_of(link);
    bson_error_t error;
    const bool ok = mongoc_client_session_start_transaction(link->session, options, &error);
    mongoc_read_prefs_destroy(primary);
    mongoc_read_concern_destroy(concern);
    mongoc_transaction_opts_destroy(options);
    if (!ok) {
        return reply_with_label(arena, reply_from_driver(arena, NULL, &error), LABEL_TRANSIENT);
    }
    if (*number_of(link) != before + 1) {
        return reply_error(arena, CODE_INTERNAL_ERROR,
                           "the front cannot pass transactions through this libmongoc");
    }
    link->drivers_number = before + 1;
    *number_of(link) = number;
    return NULL;
}

/* The driver aborts a transaction as its session ends. That goes to its own id, which has none. */
static void leave_session(link_t *link)
{
    if (link->session) {
        memcpy(id_of(link), link->drivers_id.bytes, SESSION_ID_BYTES);
        if (link->drivers_number > 0) {
            *number_of(link) = link->drivers_number;
        }
        mongoc_client_session_destroy(link->session);
    }
}

const bson_t *link_rejoin_session(arena_t *arena, link_t *link, const session_id_t *id)
{
    leave_session(link);
    return link_join_session(arena, link, id, (bson_value_t){0});
}

void link_close(link_t *link)
{
    leave_session(link);
    if (link->client) {
        mongoc_client_pool_push(clients, link->client);
    }
    *link = (link_t){0};
}

/* ---- Commands ---- */

static void destroy_prefs(void *prefs)
{
    mongoc_read_prefs_destroy(prefs);
}

/* Returns NULL for the primary. */
static const mongoc_read_prefs_t *read_prefs_of(const exchange_t *exchange)
{
    static const struct {
        const char *word;
        mongoc_read_mode_t mode;
    } MODES[] = {{"primaryPreferred", MONGOC_READ_PRIMARY_PREFERRED},
                 {"secondary", MONGOC_READ_SECONDARY},
                 {"secondaryPreferred", MONGOC_READ_SECONDARY_PREFERRED},
                 {"nearest", MONGOC_READ_NEAREST}};
    arena_t *arena = exchange->arena;
    const bson_t *given = doc_child(arena, exchange->request->envelope, "$readPreference");
    const char *word = doc_string(given, "mode");
    for (size_t i = 0; word && !facts.is_standalone && i < COUNT_OF(MODES); i++) {
        if (strcmp(word, MODES[i].word) == 0) {
            mongoc_read_prefs_t *prefs = mongoc_read_prefs_new(MODES[i].mode);
            mongoc_read_prefs_set_tags(prefs, doc_child(arena, given, "tags"));
            if (doc_has(given, "maxStalenessSeconds")) {
                mongoc_read_prefs_set_max_staleness_seconds(prefs,
                                                            doc_int(given, "maxStalenessSeconds"));
            }
            return arena_own(arena, prefs, destroy_prefs);
        }
    }
    return NULL;
}

const bson_t *link_choose_server(link_t *link, const exchange_t *exchange)
{
    const mongoc_read_prefs_t *prefs = read_prefs_of(exchange);
    if (!prefs && !facts.is_cluster) {
        return NULL;
    }
    const bool writes = doc_mentions(
        doc_child(exchange->arena, exchange->request->body, "pipeline"), NAMES("$out", "$merge"));
    bson_error_t error;
    mongoc_server_description_t *server =
        mongoc_client_select_server(link->client, false, writes ? NULL : prefs, &error);
    if (!server) {
        return reply_from_driver(exchange->arena, NULL, &error);
    }
    link->server_id = mongoc_server_description_id(server);
    mongoc_server_description_destroy(server);
    return NULL;
}

bool upstream_routes(const exchange_t *exchange)
{
    return appshard_preload_routes(exchange->routing->router, exchange->request->database,
                                   exchange->request->body);
}

static const bson_t *options_of(const link_t *link, const exchange_t *exchange)
{
    bson_t *opts = arena_doc(exchange->arena);
    if (link->session) {
        const bson_t *time =
            doc_child(exchange->arena, exchange->request->envelope, "$clusterTime");
        if (doc_value(time, "clusterTime").value_type == BSON_TYPE_TIMESTAMP) {
            mongoc_client_session_advance_cluster_time(link->session, time);
        }
        (void)mongoc_client_session_append(link->session, opts, NULL);
    }
    if (link->server_id != 0) {
        BSON_APPEND_INT64(opts, "serverId", link->server_id);
    }
    return opts;
}

typedef struct {
    link_t *link;
    const exchange_t *exchange;
} sender_t;

static const bson_t *send_command(void *context, const bson_t *command)
{
    const sender_t *sender = context;
    const exchange_t *exchange = sender->exchange;
    const link_t *link = sender->link;
    const bool in_transaction =
        link->session && mongoc_client_session_in_transaction(link->session);
    bson_t *reply = arena_doc(exchange->arena);
    bson_error_t error = {0};
    (void)appshard_client_command_with_opts(
        exchange->routing->router, link->client, exchange->request->database, command,
        in_transaction ? NULL : read_prefs_of(exchange), options_of(link, exchange), reply, &error);
    return reply_from_driver(exchange->arena, reply, &error);
}

const bson_t *link_run(link_t *link, const exchange_t *exchange, const bson_t *command)
{
    sender_t sender = {link, exchange};
    if (command->len > WIRE_MAX_DOCUMENT_BYTES && !upstream_routes(exchange)) {
        const bool in_transaction =
            link->session && mongoc_client_session_in_transaction(link->session);
        return batches_send(exchange->arena, command, in_transaction, send_command, &sender);
    }
    return send_command(&sender, command);
}
