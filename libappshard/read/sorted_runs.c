/* Each round takes a block from the front of every run, and has the server sort their sort fields.
 * The result is right up to the end of the first block whose run has more, since nothing later in
 * that run can come before it. The rest waits for the next round. */
#include "read/sorted_runs.h"

#include "plan/read_request.h"
#include "server/commands.h"

#define POSITION_FIELD "_appshard_position"

/* The blocks of a round share these, so that its command and its reply stay small. */
enum { ROUND_BYTES = 4 << 20, ROUND_DOCUMENTS = 20000 };

typedef struct {
    spool_t *spool;
    bool is_drained;
    docs_t block; /* The documents that have left the spool. Those from `given` on are waiting. */
    size_t given;
} run_t;

struct sorted_runs {
    call_t *call;
    const bson_t *opts;
    VEC(run_t) runs;
    arena_t round;     /* It holds the blocks and `order`. */
    VEC(size_t) order; /* The run of each next document, as far as this round knows them. */
    size_t next;
    bson_t *current;
};

static void free_round(void *runs)
{
    arena_free(&((sorted_runs_t *)runs)->round);
}

sorted_runs_t *sorted_runs_new(call_t *call, const bson_t *opts)
{
    sorted_runs_t *runs = arena_alloc(&call->arena, sizeof *runs);
    *runs = (sorted_runs_t){.call = call, .opts = opts, .current = arena_doc(&call->arena)};
    return arena_own(&call->arena, runs, free_round);
}

spool_t *sorted_runs_add(sorted_runs_t *runs)
{
    const run_t run = {.spool = spool_new(&runs->call->arena)};
    VEC_PUSH(&runs->call->arena, runs->runs, run);
    return run.spool;
}

/* Copies the run's waiting documents into the new round's arena, and adds more from its spool. */
static status_t refill(sorted_runs_t *runs, run_t *run)
{
    docs_t block = {0};
    size_t bytes = 0;
    for (size_t i = run->given; i < run->block.count; i++) {
        VEC_PUSH(&runs->round, block, arena_copy(&runs->round, run->block.items[i]));
        bytes += run->block.items[i]->len;
    }
    const size_t shares = runs->runs.count;
    while (!run->is_drained && bytes <= ROUND_BYTES / shares &&
           block.count <= ROUND_DOCUMENTS / shares) {
        const bson_t *doc;
        bson_error_t error;
        if (!spool_next(run->spool, &doc, &error)) {
            return status_from_error(runs->call, &error, NULL);
        }
        run->is_drained = doc == NULL;
        if (doc) {
            VEC_PUSH(&runs->round, block, arena_copy(&runs->round, doc));
            bytes += doc->len;
        }
    }
    run->block = block;
    run->given = 0;
    return STATUS_OK;
}

/* Returns each waiting document's sort fields, with its run and its place in the block. */
static const bson_t *sort_input(const sorted_runs_t *runs)
{
    arena_t *arena = &runs->call->arena;
    list_t input = list_new(arena);
    bson_t *entry = arena_doc(arena);
    VEC_EACH (r, runs->runs) {
        VEC_EACH (i, runs->runs.items[r].block) {
            bson_reinit(entry);
            doc_append_all(entry,
                           doc_child(arena, runs->runs.items[r].block.items[i], SORT_FIELDS_FIELD));
            BSON_APPEND_INT64(entry, POSITION_FIELD, (int64_t)(i * runs->runs.count + r));
            list_add(&input, entry);
        }
    }
    return input.doc;
}

/* The position is the last sort key, so that equal documents of one run keep their order. */
static const bson_t *sort_command(const sorted_runs_t *runs, const bson_t *input)
{
    arena_t *arena = &runs->call->arena;
    bson_t *sort = arena_doc(arena);
    doc_append_all(sort, doc_child(arena, runs->opts, "sort"));
    BSON_APPEND_INT32(sort, POSITION_FIELD, 1);
    bson_t *command =
        DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$documents", "{", "$literal",
            BCON_ARRAY(input), "}", "}", "{", "$sort", BCON_DOCUMENT(sort), "}", "]", "cursor", "{",
            "batchSize", BCON_INT32(INT32_MAX), "}");
    doc_append_only(command, runs->opts, NAMES("collation"));
    return command;
}

static status_t order_blocks(sorted_runs_t *runs)
{
    call_t *call = runs->call;
    const bson_t *input = sort_input(runs);
    const size_t run_count = runs->runs.count;
    if (run_count == 0 || bson_empty(input)) {
        return STATUS_OK;
    }
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, sort_command(runs, input), &reply));
    DOC_EACH (element, doc_child(&call->arena, reply, "cursor.firstBatch")) {
        const size_t position = (size_t)doc_int(iter_doc(&call->arena, &element), POSITION_FIELD);
        const size_t r = position % run_count;
        VEC_PUSH(&runs->round, runs->order, r);
        const run_t *run = &runs->runs.items[r];
        if (position / run_count + 1 == run->block.count && !run->is_drained) {
            break;
        }
    }
    return STATUS_OK;
}

static status_t start_round(sorted_runs_t *runs)
{
    const arena_t mark = runs->call->arena;
    arena_t last_round = runs->round;
    runs->round = (arena_t){0};
    memset(&runs->order, 0, sizeof runs->order);
    runs->next = 0;
    status_t status = STATUS_OK;
    for (size_t r = 0; !status && r < runs->runs.count; r++) {
        status = refill(runs, &runs->runs.items[r]);
    }
    arena_free(&last_round);
    if (!status) {
        status = order_blocks(runs);
    }
    arena_rewind(&runs->call->arena, &mark);
    return status;
}

status_t sorted_runs_next(sorted_runs_t *runs, const bson_t **doc)
{
    *doc = NULL;
    if (runs->next == runs->order.count) {
        TRY(start_round(runs));
    }
    if (runs->order.count == 0) {
        return STATUS_OK;
    }
    run_t *run = &runs->runs.items[runs->order.items[runs->next]];
    runs->next++;
    bson_reinit(runs->current);
    doc_append_except(runs->current, run->block.items[run->given], NAMES(SORT_FIELDS_FIELD));
    run->given++;
    *doc = runs->current;
    return STATUS_OK;
}
