/* Workers insert documents of one uid while others erase that uid. An erasure must take each
 * document that was known to be stored when it began, and may take those that race with it. */
#include "concurrent/workload.h"

#define KIND "erased"

enum { TURNS_PER_UID = 6, TURNS_PER_ERASURE = 3, DOCUMENTS_PER_TURN = 2 };
enum { DOCUMENTS_PER_UID = TURNS_PER_UID * DOCUMENTS_PER_TURN };

typedef struct {
    _Atomic bool was_stored;
    _Atomic bool was_erased;
} entry_t;

static const char *uid_of(int64_t number)
{
    return name_of(KIND "-uid", number / DOCUMENTS_PER_UID);
}

static bool insert_documents(caller_t *caller, int64_t first)
{
    entry_t *entries = caller->ledger;
    bson_t *docs = blank();
    for (int64_t number = first; number < first + DOCUMENTS_PER_TURN; number++) {
        push(docs, new_document_with_id(caller, name_of(KIND, number), uid_of(number)));
    }
    if (!call_write(caller, insert_step(docs))) {
        return false;
    }
    for (int64_t number = first; number < first + DOCUMENTS_PER_TURN; number++) {
        entries[number].was_stored = true;
    }
    return true;
}

static bool has_id(const bson_t *docs, const char *id)
{
    for (size_t i = 0; item(docs, i); i++) {
        if (strcmp(string_at(item(docs, i), "_id"), id) == 0) {
            return true;
        }
    }
    return false;
}

static const bson_t *find_in_log(caller_t *caller, int64_t first)
{
    const char *ids = text_of("'%s'", name_of(KIND, first));
    for (int64_t number = first + 1; number < first + DOCUMENTS_PER_UID; number++) {
        ids = text_of("%s, '%s'", ids, name_of(KIND, number));
    }
    return call_find(caller, json("{'_id': {'$in': [%s]}}", ids), WHOLE_DOCUMENTS);
}

/* A document that can be seen is stored, even if its insert has not returned. But one that went log
 * first may lack its row until then, so there only an acknowledged insert counts. */
static void list_stored(caller_t *caller, int64_t first, bool is_stored[DOCUMENTS_PER_UID])
{
    const entry_t *entries = caller->ledger;
    const bson_t *seen = NULL;
    if (!caller->history->target->goes_log_first) {
        seen = find_in_log(caller, first);
    }
    bool has_unacknowledged = false;
    for (int64_t i = 0; i < DOCUMENTS_PER_UID; i++) {
        is_stored[i] = entries[first + i].was_stored;
        if (!is_stored[i] && has_id(seen, name_of(KIND, first + i))) {
            is_stored[i] = true;
            has_unacknowledged = true;
        }
    }
    if (has_unacknowledged) {
        wait_for_racing_commits(caller);
    }
}

static const bson_t *erase_step(const char *uid)
{
    return json("{'op': 'delete_many', 'filter': {'uid': '%s'}}", uid);
}

static bool erase_uid(caller_t *caller, int64_t first)
{
    entry_t *entries = caller->ledger;
    bool must_go[DOCUMENTS_PER_UID];
    list_stored(caller, first, must_go);
    if (!call_write(caller, erase_step(uid_of(first)))) {
        return false;
    }
    /* A rival's erasure may have taken the documents, and still be committing. */
    wait_for_racing_commits(caller);
    /* Until a racing log-first writer has returned, a row may outlast its document. Whole documents
     * come from the log, so they must be gone all the same. */
    const projection_t projection =
        caller->history->target->goes_log_first ? WHOLE_DOCUMENTS : ROW_FIELDS;
    const bson_t *by_id = find_in_log(caller, first);
    const bson_t *by_key = call_find(caller, json("{'uid': '%s'}", uid_of(first)), projection);
    bool had_any = false;
    for (int64_t i = 0; i < DOCUMENTS_PER_UID; i++) {
        if (must_go[i]) {
            const char *name = name_of(KIND, first + i);
            expect(caller, !has_id(by_id, name), "%s is found by its id after the erasure", name);
            expect(caller, !has_id(by_key, name), "%s is found by its key after the erasure", name);
            entries[first + i].was_erased = true;
            had_any = true;
        }
    }
    return had_any && by_id && by_key;
}

/* An erasure takes the uid that is being filled, or the one before it. */
static bool take_turn(caller_t *caller, int64_t turn)
{
    if (turn % TURNS_PER_ERASURE != TURNS_PER_ERASURE - 1) {
        return insert_documents(caller, turn * DOCUMENTS_PER_TURN);
    }
    const int64_t newest = turn / TURNS_PER_UID;
    const int64_t uid = newest - choose(caller, BSON_MIN(newest + 1, 2));
    return erase_uid(caller, uid * DOCUMENTS_PER_UID);
}

/* At rest an erasure must take everything, even what an insert that failed or died has left. */
static void check_erased(caller_t *caller, int64_t turns)
{
    const entry_t *entries = caller->ledger;
    const int64_t count = turns * DOCUMENTS_PER_TURN;
    stored_t *before = read_stored(caller, KIND, count);
    for (int64_t first = 0; first < count; first += DOCUMENTS_PER_UID) {
        call_write(caller, erase_step(uid_of(first)));
    }
    stored_t *after = read_stored(caller, KIND, count);
    for (int64_t i = 0; i < count; i++) {
        expect(caller, before[i].copies <= (entries[i].was_erased ? 0 : 1),
               KIND "-%" PRId64 " is stored %" PRId64 " times", i, before[i].copies);
        expect(caller, after[i].copies == 0, KIND "-%" PRId64 " outlasts an erasure at rest", i);
    }
    bson_free(before);
    bson_free(after);
}

const workload_t ERASURES = {"an erased uid is gone", DOCUMENTS_PER_TURN * sizeof(entry_t),
                             take_turn, check_erased};
