#include "serve/merger.h"

#include "serve/replies.h"
#include "serve/upstream.h"

#include <pthread.h>
#include <semaphore.h>

enum {
    MAX_MERGED_BYTES = 1 << 16, /* A larger document gains nothing, and would hold the others up. */
    MAX_BATCH_DOCUMENTS = 1000,
    /* One caller's document may wait for a transaction that has its id. The queue then goes on
     * after the first of these times, and the rest of its batch after the second. */
    MAX_QUEUED_NANOSECONDS = 100000000,
    MAX_BATCH_MILLISECONDS = 2000,
};

typedef struct waiter {
    const exchange_t *exchange;
    struct waiter *next;
    sem_t wake;
    bool is_queued; /* It is false once a batch has taken it. */
    bool must_lead;
    merge_outcome_t outcome;
    const bson_t *reply;
} waiter_t;

/* A queue exists for as long as one of its batches is on its way, or is about to be. */
typedef struct queue {
    const routing_t *routing;
    bson_t *options; /* The command without its document, and with its database. */
    waiter_t *first;
    waiter_t **end;
    int leaders;
    struct queue *next;
} queue_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static queue_t *queues;

bool merger_takes(const request_t *request)
{
    const bson_t *body = request->body;
    if (strcmp(request->name, "insert") != 0 || body->len > MAX_MERGED_BYTES) {
        return false;
    }
    DOC_EACH (field, body) {
        if (!name_in(bson_iter_key(&field), NAMES("insert", "documents", "ordered", "writeConcern",
                                                  "bypassDocumentValidation")) ||
            (iter_is(&field, "ordered") && !BSON_ITER_HOLDS_BOOL(&field))) {
            return false;
        }
    }
    return doc_value(body, "documents").value_type == BSON_TYPE_ARRAY &&
           doc_value(body, "documents.0").value_type == BSON_TYPE_DOCUMENT &&
           doc_has(body, "documents.0._id") && !doc_has(body, "documents.1");
}

/* ---- One batch ---- */

static const bson_t *batch_command(arena_t *arena, const waiter_t *batch)
{
    list_t documents = list_new(arena);
    for (const waiter_t *waiter = batch; waiter; waiter = waiter->next) {
        list_add_field(&documents, waiter->exchange->request->body, "documents.0");
    }
    counters.merged_batches++;
    counters.merged_inserts += documents.count;
    bson_t *command =
        doc_except(arena, batch->exchange->request->body, NAMES("documents", "ordered"));
    BCON_APPEND(command, "documents", BCON_ARRAY(documents.doc), "ordered", BCON_BOOL(false));
    if (batch->next) {
        BSON_APPEND_INT32(command, "maxTimeMS", MAX_BATCH_MILLISECONDS);
    }
    return command;
}

/* Returns the reply to the document at this position. */
static const bson_t *reply_to_one(arena_t *arena, const bson_t *shared, const docs_t *errors,
                                  int64_t position)
{
    const bson_t *own = NULL;
    VEC_EACH (i, *errors) {
        own = doc_int(errors->items[i], "index") == position ? errors->items[i] : own;
    }
    bson_t *reply = DOC(arena, "n", BCON_INT32(own ? 0 : 1));
    if (own) {
        bson_t *error = DOC(arena, "index", BCON_INT32(0));
        doc_append_except(error, own, NAMES("index"));
        BCON_APPEND(reply, "writeErrors", "[", BCON_DOCUMENT(error), "]");
    }
    doc_append_all(reply, shared);
    return reply;
}

static merge_outcome_t outcome_of(const bson_t *reply, const docs_t *errors, int64_t count)
{
    bool is_late = doc_int(reply, "code") == CODE_MAX_TIME_EXPIRED ||
                   doc_int(reply, "writeConcernError.code") == CODE_MAX_TIME_EXPIRED;
    VEC_EACH (i, *errors) {
        is_late |= doc_int(errors->items[i], "code") == CODE_MAX_TIME_EXPIRED;
    }
    if (!doc_flag(reply, "ok")) {
        return doc_int(reply, "code") == APPSHARD_ERROR_KEY ? MERGE_NOT_STORED : MERGE_IN_DOUBT;
    }
    /* A write error such as an interruption ends even an unordered insert. */
    return is_late || doc_int(reply, "n") + (int64_t)errors->count != count ? MERGE_IN_DOUBT
                                                                            : MERGE_ANSWERED;
}

/* The waiters sleep, so the leader may use their arenas. Each is gone as soon as it is woken. */
static void answer_all(arena_t *arena, waiter_t *batch, const bson_t *reply)
{
    if (!batch->next) {
        batch->reply = reply;
        return;
    }
    docs_t errors = {0};
    docs_add_array(arena, &errors, doc_child(arena, reply, "writeErrors"));
    int64_t count = 0;
    for (const waiter_t *waiter = batch; waiter; waiter = waiter->next) {
        count++;
    }
    const merge_outcome_t outcome = outcome_of(reply, &errors, count);
    const bson_t *shared = doc_except(arena, reply, NAMES("n", "writeErrors"));
    int64_t position = 0;
    for (waiter_t *waiter = batch, *next; waiter; waiter = next) {
        next = waiter->next;
        waiter->outcome = outcome;
        waiter->reply = reply_to_one(waiter->exchange->arena, shared, &errors, position++);
        if (waiter != batch) {
            sem_post(&waiter->wake);
        }
    }
}

/* ---- The queue. The caller of these three holds the mutex. ---- */

static queue_t *queue_for(const exchange_t *exchange, const bson_t *options)
{
    for (queue_t *queue = queues; queue; queue = queue->next) {
        if (queue->routing == exchange->routing && bson_equal(queue->options, options)) {
            return queue;
        }
    }
    queue_t *queue = bson_malloc(sizeof *queue);
    *queue = (queue_t){.routing = exchange->routing,
                       .options = bson_copy(options),
                       .end = &queue->first,
                       .next = queues};
    queues = queue;
    return queue;
}

/* Takes the leader out of the queue, and puts as many others behind it as a batch holds. */
static void take_batch(queue_t *queue, waiter_t *leader)
{
    waiter_t *waiting = queue->first;
    queue->first = NULL;
    queue->end = &queue->first;
    waiter_t **batch_end = &leader->next;
    waiter_t *const after_leader = leader->next;
    size_t count = 1;
    for (waiter_t *next; waiting; waiting = next) {
        next = waiting == leader ? after_leader : waiting->next;
        if (waiting != leader) {
            const bool joins = count < MAX_BATCH_DOCUMENTS && !waiting->must_lead;
            waiter_t ***end = joins ? &batch_end : &queue->end;
            **end = waiting;
            *end = &waiting->next;
            waiting->is_queued = !joins;
            count += joins;
        }
    }
    *batch_end = NULL;
    *queue->end = NULL;
}

static void pass_lead_on(queue_t *queue)
{
    if (queue->first && !queue->first->must_lead) {
        queue->first->must_lead = true;
        sem_post(&queue->first->wake);
        return;
    }
    if (--queue->leaders > 0) {
        return;
    }
    queue_t **link = &queues;
    while (*link != queue) {
        link = &(*link)->next;
    }
    *link = queue->next;
    bson_destroy(queue->options);
    bson_free(queue);
}

/* Returns with the mutex held if the waiter is to lead, and otherwise once it has its answer. */
static bool await_turn(queue_t *queue, waiter_t *waiter)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += MAX_QUEUED_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    const bool was_woken = sem_clockwait(&waiter->wake, CLOCK_MONOTONIC, &deadline) == 0;
    if (was_woken && !waiter->must_lead) {
        return false;
    }
    pthread_mutex_lock(&mutex);
    if (waiter->is_queued) {
        queue->leaders += !waiter->must_lead;
        return true;
    }
    pthread_mutex_unlock(&mutex);
    while (sem_wait(&waiter->wake) != 0) {
    }
    return false;
}

merge_outcome_t merger_insert(const exchange_t *exchange, const bson_t **reply)
{
    arena_t *arena = exchange->arena;
    bson_t *options = doc_except(arena, exchange->request->body, NAMES("documents", "ordered"));
    BSON_APPEND_UTF8(options, "$db", exchange->request->database);
    waiter_t waiter = {.exchange = exchange, .is_queued = true};
    sem_init(&waiter.wake, 0, 0);
    pthread_mutex_lock(&mutex);
    queue_t *queue = queue_for(exchange, options);
    *queue->end = &waiter;
    queue->end = &waiter.next;
    bool leads = queue->leaders == 0;
    queue->leaders += leads;
    if (!leads) {
        pthread_mutex_unlock(&mutex);
        leads = await_turn(queue, &waiter);
    }
    if (leads) {
        take_batch(queue, &waiter);
        pthread_mutex_unlock(&mutex);
        link_t link = link_open();
        const bson_t *of_batch = link_run(&link, exchange, batch_command(arena, &waiter));
        link_close(&link);
        pthread_mutex_lock(&mutex);
        pass_lead_on(queue);
        pthread_mutex_unlock(&mutex);
        answer_all(arena, &waiter, of_batch);
    }
    sem_destroy(&waiter.wake);
    *reply = waiter.reply;
    return waiter.outcome;
}
