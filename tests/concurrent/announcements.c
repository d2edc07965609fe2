/* One worker inserts a batch and announces its documents. Others find those by their key and change
 * them. They also reach for documents that are not announced yet, and so race with the insert.
 *
 * Each document's uid is its name. */
#include "concurrent/workload.h"

#define KIND "announced"

/* A batch of this size with generated ids takes the path of a large insert. */
enum { TURNS_PER_BATCH = 4, MAX_BATCH_DOCUMENTS = 10, RECENT_BATCHES = 3 };

typedef struct {
    _Atomic bool is_announced;
    bounds_t increments;
} entry_t;

/* Every worker must know the size, so it follows from the batch's number. */
static int64_t batch_size(int64_t batch)
{
    static const int64_t sizes[] = {1, MAX_BATCH_DOCUMENTS, 1, 3};
    return sizes[(size_t)batch % COUNT_OF(sizes)];
}

static bool insert_batch(caller_t *caller, int64_t batch)
{
    entry_t *entries = caller->ledger;
    const int64_t first = batch * MAX_BATCH_DOCUMENTS;
    const int64_t end = first + batch_size(batch);
    const bool gives_ids = choose(caller, 2) == 0;
    bson_t *docs = blank();
    for (int64_t number = first; number < end; number++) {
        const char *name = name_of(KIND, number);
        push(docs, gives_ids ? new_document_with_id(caller, name, name)
                             : new_document(caller, name, name));
    }
    if (!call_write(caller, insert_step(docs))) {
        return false;
    }
    for (int64_t number = first; number < end; number++) {
        entries[number].is_announced = true;
    }
    return true;
}

/* Returns how many documents the increment changed, or -1 if that is unknown. */
static int64_t increment(caller_t *caller, entry_t *entry, const char *field, const char *name)
{
    entry->increments.attempted++;
    const bson_t *result = call_write(
        caller, json("{'op': 'update_one', 'filter': {'%s': '%s'}, 'doc': {'$inc': {'v': 1}}}",
                     field, name));
    if (!result) {
        return -1;
    }
    const int64_t changed = number_at(result, "reply.modifiedCount");
    if (changed == 0) {
        entry->increments.attempted--;
    } else {
        entry->increments.acknowledged++;
    }
    return changed;
}

static bool find_by_key(caller_t *caller, const entry_t *entry, const char *name, const char *why)
{
    const projection_t projection = choose(caller, 2) ? ROW_FIELDS : WHOLE_DOCUMENTS;
    int64_t least = entry->increments.acknowledged;
    /* Until a racing log-first writer has returned, a row may have old fields. */
    if (projection == ROW_FIELDS && caller->history->target->goes_log_first) {
        least = 0;
    }
    const bson_t *docs = call_find(caller, json("{'uid': '%s'}", name), projection);
    if (!docs) {
        return false;
    }
    return expect(caller, bson_count_keys(docs) == 1 && number_at(docs, "0.v") >= least,
                  "%s %s, with %" PRId64 " acknowledged increments; a find by its key gave %s",
                  name, why, least, json_text(docs));
}

static bool use_announced(caller_t *caller, entry_t *entry, const char *name)
{
    if (!find_by_key(caller, entry, name, "was announced")) {
        return false;
    }
    const int64_t changed = increment(caller, entry, "uid", name);
    expect(caller, changed != 0, "%s was announced, and an update by its key missed it", name);
    return changed > 0;
}

/* An acknowledged write is in every table, so an update that finds the document announces it. */
static bool change_unannounced(caller_t *caller, entry_t *entry, const char *name)
{
    if (increment(caller, entry, "name", name) <= 0) {
        return false;
    }
    entry->is_announced = true;
    return use_announced(caller, entry, name);
}

/* A document and its rows appear together, so whoever sees the document can find it by its key. An
 * insert that goes log first does not promise that. */
static bool watch_unannounced(caller_t *caller, const entry_t *entry, const char *name)
{
    enum { LOOKS = 4 };
    for (int i = 0; i < LOOKS; i++) {
        const bson_t *docs = call_find(caller, json("{'name': '%s'}", name), WHOLE_DOCUMENTS);
        if (item(docs, 0)) {
            wait_for_racing_commits(caller);
            return find_by_key(caller, entry, name, "was found by its name");
        }
    }
    return false;
}

static bool take_turn(caller_t *caller, int64_t turn)
{
    const int64_t newest = turn / TURNS_PER_BATCH;
    if (turn % TURNS_PER_BATCH == 0) {
        return insert_batch(caller, newest);
    }
    const int64_t batch = newest - choose(caller, BSON_MIN(newest + 1, RECENT_BATCHES));
    const int64_t number = batch * MAX_BATCH_DOCUMENTS + choose(caller, batch_size(batch));
    entry_t *entry = (entry_t *)caller->ledger + number;
    const char *name = name_of(KIND, number);
    if (entry->is_announced) {
        return use_announced(caller, entry, name);
    }
    if (caller->history->target->goes_log_first || choose(caller, 3) == 0) {
        return change_unannounced(caller, entry, name);
    }
    return watch_unannounced(caller, entry, name);
}

static void check_announced(caller_t *caller, int64_t turns)
{
    const entry_t *entries = caller->ledger;
    const int64_t count = turns * MAX_BATCH_DOCUMENTS;
    stored_t *stored = read_stored(caller, KIND, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t least_copies = entries[i].is_announced ? 1 : 0;
        const int64_t acknowledged = entries[i].increments.acknowledged;
        const int64_t attempted = entries[i].increments.attempted;
        expect(caller, stored[i].copies >= least_copies && stored[i].copies <= 1,
               KIND "-%" PRId64 " is stored %" PRId64 " times", i, stored[i].copies);
        expect(caller, stored[i].v >= acknowledged && stored[i].v <= attempted,
               KIND "-%" PRId64 " is %" PRId64 ", after %" PRId64 " acknowledged and %" PRId64
                    " attempted increments",
               i, stored[i].v, acknowledged, attempted);
    }
    bson_free(stored);
}

const workload_t ANNOUNCEMENTS = {"an announced insert can be found and changed by its key",
                                  MAX_BATCH_DOCUMENTS * sizeof(entry_t), take_turn,
                                  check_announced};
