#include "read/workers.h"

#include "catalog/encryption.h"
#include "catalog/router.h"
#include "plan/stages.h"
#include "read/source.h"
#include "server/cursor.h"

#include <pthread.h>

enum { MAX_GATHERED_BYTES = 12 << 20 };

typedef struct {
    call_t call;
    const bson_t *command;
    const bson_t *results; /* It is NULL after a failure, and if there were too many. */
    pthread_t thread;
    bool has_thread;
} worker_t;

static bool mentions_text(const bson_t *doc, const char *text)
{
    return memmem(bson_get_data(doc), doc->len, text, strlen(text)) != NULL;
}

/* Other connections share neither a snapshot nor a clock with the caller's. */
static bool can_read_on_other_connections(call_t *call, const read_request_t *request)
{
    const mongoc_read_concern_t *concern = call->concerns.read_concern;
    concern = concern ? concern : mongoc_client_get_read_concern(call->target.client);
    const bson_t *other_options =
        doc_except(&call->arena, request->pipeline_opts,
                   NAMES("allowDiskUse", "batchSize", "collation", "comment", "cursor"));
    return (!call->session || call->target.router->pool.serves_sessions) &&
           source_is_primary(call) && mongoc_read_concern_is_default(concern) &&
           bson_empty(other_options) && call->time_limit.deadline == 0 &&
           !mentions_text(request->op->body, "$$NOW") &&
           !mentions_text(request->op->body, "$$CLUSTER_TIME");
}

/* Workers cost a further round trip. A read by the key, and a count with a filter, are usually too
 * quick to gain that back. */
static bool gains_from_workers(arena_t *arena, const read_request_t *request)
{
    const collection_set_t *collections = &request->collections;
    const bson_t *first = pipeline_stage_at(arena, request->groups.branch, 0);
    const bool is_one_group = doc_has(first, "$group._id") && !doc_string(first, "$group._id") &&
                              !doc_child(arena, first, "$group._id");
    return !collections->is_keyed && !collections->fetch &&
           (doc_is_empty(collections->filter) || !is_one_group);
}

static bool can_use_workers(call_t *call, const read_request_t *request)
{
    return call->target.router->pool.clients && request->groups.merge &&
           !doc_mentions(request->groups.finish,
                         NAMES("$lookup", "$graphLookup", "$unionWith", "$merge", "$out")) &&
           gains_from_workers(&call->arena, request) &&
           can_read_on_other_connections(call, request) && !encryption_is_on(call);
}

/* Neighbouring collections are alike in size, so the workers take them in turn. */
static const bson_t *command_for_share(arena_t *arena, const read_request_t *request, size_t first,
                                       size_t step)
{
    const collection_set_t *all = &request->collections;
    collection_set_t share = {
        .table = all->table, .filter = all->filter, .collated = all->collated};
    for (size_t i = first; i < all->names.count; i += step) {
        VEC_PUSH(arena, share.names, all->names.items[i]);
    }
    list_t stages = list_new(arena);
    union_append(arena, &(union_spec_t){.collections = &share, .tail = request->groups.branch},
                 &stages);
    list_add_all(&stages, share.names.count > 1 ? request->groups.merge : NULL);
    bson_t *command =
        DOC(arena, "aggregate", BCON_UTF8(share.names.items[0]), "pipeline", BCON_ARRAY(stages.doc),
            "cursor", "{", "batchSize", BCON_INT32(INT32_MAX), "}");
    doc_append_except(command, request->pipeline_opts, NAMES("batchSize", "cursor"));
    return command;
}

static void *work(void *argument)
{
    worker_t *worker = argument;
    const bson_t *reply;
    if (run_read_command(&worker->call, worker->command, &reply)) {
        return NULL;
    }
    const int64_t cursor_id = doc_int(reply, "cursor.id");
    if (cursor_id != 0) {
        server_kill_cursor(&worker->call, doc_string(worker->command, "aggregate"), cursor_id);
    } else {
        worker->results = doc_child(&worker->call.arena, reply, "cursor.firstBatch");
    }
    return NULL;
}

/* Returns NULL where the pool has none to spare, or is of another deployment or user. */
static mongoc_client_t *borrow_client(const call_t *call)
{
    mongoc_client_pool_t *pool = call->target.router->pool.clients;
    mongoc_client_t *client = mongoc_client_pool_try_pop(pool);
    if (client && strcmp(mongoc_uri_get_string(mongoc_client_get_uri(client)),
                         mongoc_uri_get_string(mongoc_client_get_uri(call->target.client))) != 0) {
        mongoc_client_pool_push(pool, client);
        return NULL;
    }
    return client;
}

/* The first worker has the caller's own client. Returns how many there are. */
static size_t start_calls(const call_t *call, worker_t *workers, size_t most)
{
    target_t target = call->target;
    size_t count = 0;
    while (target.client) {
        call_start(&workers[count++].call, &target, CALL_READ, call->concerns);
        target.client = count < most ? borrow_client(call) : NULL;
    }
    return count;
}

static bool gather(arena_t *arena, const read_request_t *request, worker_t *workers, size_t count,
                   list_t *results)
{
    for (size_t i = 0; i < count; i++) {
        workers[i].command = command_for_share(arena, request, i, count);
        workers[i].has_thread =
            i > 0 && pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
    }
    bool has_all = true;
    for (worker_t *worker = workers; worker < workers + count; worker++) {
        if (worker->has_thread) {
            pthread_join(worker->thread, NULL);
        } else {
            (void)work(worker);
        }
        has_all = has_all && worker->results &&
                  results->doc->len + worker->results->len <= MAX_GATHERED_BYTES;
        list_add_all(results, has_all ? worker->results : NULL);
    }
    return has_all;
}

const bson_t *workers_run(call_t *call, const read_request_t *request)
{
    if (!can_use_workers(call, request)) {
        return NULL;
    }
    arena_t *arena = &call->arena;
    const read_pool_t *pool = &call->target.router->pool;
    const size_t most = BSON_MIN((size_t)pool->workers, request->collections.names.count);
    worker_t *workers = arena_alloc(arena, most * sizeof *workers);
    const size_t count = start_calls(call, workers, most);
    list_t results = list_new(arena);
    const bool has_all = count > 1 && gather(arena, request, workers, count, &results);
    for (size_t i = 0; i < count; i++) {
        mongoc_client_t *client = workers[i].call.target.client;
        call_finish(&workers[i].call);
        if (i > 0) {
            mongoc_client_pool_push(pool->clients, client);
        }
    }
    if (!has_all) {
        return NULL;
    }
    list_t stages = list_new(arena);
    list_add(&stages, DOC(arena, "$documents", "{", "$literal", BCON_ARRAY(results.doc), "}"));
    list_add_all(&stages, request->groups.finish);
    return stages.doc;
}
