#include "write/listing.h"

#include "base/clock.h"
#include "base/pause_point.h"
#include "catalog/catalog.h"
#include "write/search.h"

enum {
    /* Without a transaction a unit is one statement, so that a switch cannot cut it in two. */
    MAX_DOCUMENTS_WITHOUT_TRANSACTION = 500,
    FIRST_SLICE_DOCUMENTS = 100000,
    /* No server gives a transaction a shorter life. */
    SHORTEST_LIFETIME_SECONDS = 1
};

typedef struct {
    const modification_t *modification;
    listing_t *listing;
    const bson_t *slice; /* The condition on the ids, or NULL for the whole search. */
    bson_iter_t *taken;  /* It stands behind the listed matches that the unit has taken. */
} step_t;

/* The matches that one unit takes. */
typedef struct {
    id_lookups_t matches;
    int64_t bytes;
    int64_t bytes_per_update;
} share_t;

/* Adds the match, unless the unit is full. */
static bool share_takes(call_t *call, const step_t *step, share_t *share, id_lookup_t match,
                        int64_t bytes)
{
    const modification_t *modification = step->modification;
    const size_t count = share->matches.count;
    if (count == 0 && modification->op->body) {
        share->bytes_per_update =
            (int64_t)footprint_of_update(&call->catalog->footprint, modification->op->body);
    }
    share->bytes += bytes + share->bytes_per_update;
    bool is_full = modification->plan.one_by_one || count >= step->listing->limit ||
                   share->bytes > MAX_UNIT_BYTES;
    if (count > 0 && !call_in_transaction(call)) {
        is_full = is_full || count == MAX_DOCUMENTS_WITHOUT_TRANSACTION ||
                  strcmp(match.collection, share->matches.items[0].collection) != 0;
    }
    if (count > 0 && is_full) {
        return false;
    }
    VEC_PUSH(&call->arena, share->matches, match);
    return true;
}

static status_t run_unit(call_t *call, const write_loop_t *loop, step_t *step, changes_t *changes)
{
    changes->context = step;
    changes->unit.wants_transaction = true;
    changes->unit.searches = true;
    changes->unit.limit = &step->listing->limit;
    const status_t status = changes_run(call, loop, changes);
    /* A plain collection keeps the changes that came before a write error, and the abort has undone
     * them. Ever smaller units make them again, up to the document that fails. */
    if (status && status->is_write_error) {
        return unit_shrink(call, &changes->unit, status);
    }
    return status;
}

/* ---- The search ---- */

/* Reads and checks the matches that come next. `next` is the first, and then the one after them. */
static status_t read_matches(call_t *call, const step_t *step, stream_t *stream,
                             const bson_t **next, id_lookups_t *matches)
{
    for (size_t bytes = 0;
         *next && matches->count < MAX_UNIT_DOCUMENTS && bytes < MAX_UNIT_BYTES / 2;) {
        const bson_t *doc = arena_copy(&call->arena, *next);
        const id_lookup_t match = {doc_value(doc, "_id"), doc_string(doc, SOURCE_FIELD), doc};
        VEC_PUSH(&call->arena, *matches, match);
        bytes += doc->len;
        TRY(stream_next(stream, next));
    }
    return predict_update(call, step->modification, matches);
}

static bool unit_takes_all(call_t *call, const step_t *step, const id_lookups_t *matches)
{
    share_t share = {0};
    VEC_EACH (i, *matches) {
        const id_lookup_t *match = &matches->items[i];
        if (!share_takes(call, step, &share, *match, doc_int(match->doc, SIZE_FIELD))) {
            return false;
        }
    }
    return true;
}

static status_t add_to_spool(call_t *call, listing_t *listing, const id_lookups_t *matches)
{
    list_t entry = list_new(&call->arena);
    bson_t *match = arena_doc(&call->arena);
    VEC_EACH (i, *matches) {
        bson_reinit(match);
        doc_append_only(match, matches->items[i].doc, NAMES("_id", SOURCE_FIELD, SIZE_FIELD));
        list_add(&entry, match);
    }
    if (!listing->spool) {
        listing->spool = spool_new(&listing->arena);
    }
    bson_error_t error;
    return spool_add(listing->spool, entry.doc, &error) ? STATUS_OK
                                                        : status_from_error(call, &error, NULL);
}

static status_t find_matches(call_t *call, changes_t *changes)
{
    const step_t *step = changes->context;
    stream_t *stream;
    TRY(search_open(call, step->modification, step->slice, &stream));
    const bson_t *next;
    TRY(stream_next(stream, &next));
    for (bool is_first = true; next; is_first = false) {
        const arena_t mark = call->arena;
        id_lookups_t matches = {0};
        TRY(read_matches(call, step, stream, &next, &matches));
        if (is_first && !next && !step->slice && unit_takes_all(call, step, &matches)) {
            changes->unit.size = matches.count;
            changes_add_found(call, changes, step->modification, &matches);
            break;
        }
        TRY(add_to_spool(call, step->listing, &matches));
        arena_rewind(&call->arena, &mark);
    }
    stream_close(stream);
    return STATUS_OK;
}

static void start_again(listing_t *listing, bool in_smaller_slices)
{
    arena_free(&listing->arena);
    size_t documents = listing->slice_documents;
    if (in_smaller_slices) {
        documents = documents == 0 ? FIRST_SLICE_DOCUMENTS : BSON_MAX(documents / 8, (size_t)1);
    }
    *listing = (listing_t){.limit = listing->limit, .slice_documents = documents};
}

status_t listing_search(call_t *call, const write_loop_t *loop, const modification_t *modification,
                        listing_t *listing, changes_t *changes)
{
    step_t step = {.modification = modification, .listing = listing};
    bson_value_t slice_end = listing->slice_end;
    if (listing->slice_documents > 0) {
        TRY(search_next_slice(call, modification, listing->slice_documents, &slice_end,
                              &step.slice));
    }
    if (slice_end.value_type != BSON_TYPE_EOD) {
        slice_end = arena_value(&listing->arena, &slice_end);
    }
    const int64_t may_expire_at = clock_after_seconds(SHORTEST_LIFETIME_SECONDS);
    changes->find = find_matches;
    const status_t status = run_unit(call, loop, &step, changes);
    const bool has_failed_to_search = status && changes->list.count == 0;
    if (status) {
        start_again(listing, has_failed_to_search && status_may_retry_transaction(status) &&
                                 clock_passed(may_expire_at));
        return has_failed_to_search ? search_blame_statement(call, modification, status) : status;
    }
    listing->slice_end = slice_end;
    listing->is_complete = slice_end.value_type == BSON_TYPE_EOD;
    listing->next = doc_iter(NULL);
    if (listing->is_complete && listing->spool) {
        pause_at(PAUSE_AFTER_LISTING);
    }
    return STATUS_OK;
}

/* ---- The listed matches ---- */

static status_t find_listed(call_t *call, changes_t *changes)
{
    const step_t *step = changes->context;
    listing_t *listing = step->listing;
    share_t share = {0};
    for (bson_iter_t ahead = listing->next; bson_iter_next(&ahead); *step->taken = ahead) {
        const bson_t *listed = iter_doc(&call->arena, &ahead);
        const id_lookup_t match = {doc_value(listed, "_id"), doc_string(listed, SOURCE_FIELD),
                                   NULL};
        if (!share_takes(call, step, &share, match, doc_int(listed, SIZE_FIELD))) {
            break;
        }
    }
    changes->unit.size = share.matches.count;
    TRY(search_listed(call, step->modification, &share.matches));
    /* Since they were listed, a switch may have given the documents other partition keys. */
    TRY(predict_update(call, step->modification, &share.matches));
    changes_add_found(call, changes, step->modification, &share.matches);
    return STATUS_OK;
}

status_t listing_change_next(call_t *call, const write_loop_t *loop,
                             const modification_t *modification, listing_t *listing,
                             changes_t *changes, bool *is_done)
{
    bson_iter_t ahead = listing->next;
    if (!bson_iter_next(&ahead)) {
        const bson_t *entry;
        bson_error_t error;
        if (!spool_next(listing->spool, &entry, &error)) {
            return status_from_error(call, &error, NULL);
        }
        listing->next = doc_iter(entry);
        *is_done = !entry;
        return STATUS_OK;
    }
    bson_iter_t taken = listing->next;
    step_t step = {.modification = modification, .listing = listing, .taken = &taken};
    changes->find = find_listed;
    TRY(run_unit(call, loop, &step, changes));
    listing->next = taken;
    retry_note_progress(call);
    return STATUS_OK;
}
