/* A worker inserts a document of its own, moves it to another uid and may delete it. After each
 * write it reads by the key. Every other turn does so in a causally consistent session that prefers
 * secondaries. */
#include "concurrent/workload.h"

#define KIND "own"

/* The document's `v` after its insert and after its update, and a value for its absence. */
enum { INSERTED = 0, UPDATED = 1, ABSENT = -1 };

/* The document is in the acknowledged state, unless a write with an unknown outcome has taken it to
 * the attempted one. */
typedef struct {
    _Atomic bool has_begun;
    shared_int_t acknowledged;
    shared_int_t attempted;
} entry_t;

static bool shows(const bson_t *docs, int64_t state)
{
    if (state == ABSENT) {
        return bson_empty(docs);
    }
    return bson_count_keys(docs) == 1 && number_at(docs, "0.v") == state;
}

/* Rises whenever a writer may leave work unfinished. */
static int64_t count_mishaps(const history_t *history)
{
    return history->unfinished_writes + history->fail_point_edges;
}

/* Where writes go log first, another process's recovery may take up this write's intent. It is then
 * a racing writer, and the row is promised only once that has returned, and only if it neither
 * failed nor died. `mishaps` is their count from before the caller's write. */
static bool read_back(caller_t *caller, const char *uid, int64_t state, int64_t mishaps)
{
    const bson_t *filter = json("{'uid': '%s'}", uid);
    const projection_t projection = choose(caller, 2) ? ROW_FIELDS : WHOLE_DOCUMENTS;
    const bson_t *docs = call_find(caller, filter, projection);
    if (docs && !shows(docs, state) && caller->history->target->goes_log_first) {
        wait_for_racing_writes(caller);
        if (count_mishaps(caller->history) != mishaps ||
            caller->history->fail_point_edges % 2 == 1) {
            return false;
        }
        docs = call_find(caller, filter, projection);
    }
    if (!docs) {
        return false;
    }
    return expect(caller, shows(docs, state), "%s should %s, and a find%s gave %s", uid,
                  state == ABSENT ? "have no document" : text_of("have v = %" PRId64, state),
                  caller->side.session ? " in the session" : "", json_text(docs));
}

static bool write_and_read(caller_t *caller, entry_t *entry, const bson_t *step, const char *uid,
                           int64_t state)
{
    const int64_t mishaps = count_mishaps(caller->history);
    entry->attempted = state;
    if (!call_write(caller, step)) {
        return false;
    }
    entry->acknowledged = state;
    return read_back(caller, uid, state, mishaps);
}

static bool live_through(caller_t *caller, entry_t *entry, const char *name)
{
    const int64_t mishaps = count_mishaps(caller->history);
    const bson_t *insert = json("{'op': 'insert_one', 'doc': %s}",
                                json_text(new_document_with_id(caller, name, name)));
    if (!write_and_read(caller, entry, insert, name, INSERTED)) {
        return false;
    }
    const bool changes_uid = may_change(caller, "uid");
    const char *uid = changes_uid ? text_of("%s-moved", name) : name;
    const bson_t *update =
        json("{'op': 'update_one', 'filter': {'_id': '%s'}, 'doc': {'$set': {'v': %d, %s}}}", name,
             UPDATED, moving_fields(caller, uid));
    if (!write_and_read(caller, entry, update, uid, UPDATED)) {
        return false;
    }
    if (changes_uid && !read_back(caller, name, ABSENT, mishaps)) {
        return false;
    }
    if (choose(caller, 2) == 0) {
        return true;
    }
    const bson_t *removal = json("{'op': 'delete_one', 'filter': {'_id': '%s'}}", name);
    return write_and_read(caller, entry, removal, uid, ABSENT);
}

static void prefer(caller_t *caller, mongoc_read_mode_t mode)
{
    mongoc_read_prefs_t *prefs = mongoc_read_prefs_new(mode);
    mongoc_client_set_read_prefs(caller->side.client, prefs);
    mongoc_read_prefs_destroy(prefs);
}

static bool live_through_in_session(caller_t *caller, entry_t *entry, const char *name)
{
    bson_error_t error;
    caller->side.session = mongoc_client_start_session(caller->side.client, NULL, &error);
    if (!caller->side.session) {
        return expect(caller, false, "no session: %s", error.message);
    }
    prefer(caller, MONGOC_READ_SECONDARY_PREFERRED);
    const bool is_conclusive = live_through(caller, entry, name);
    prefer(caller, MONGOC_READ_PRIMARY);
    mongoc_client_session_destroy(caller->side.session);
    caller->side.session = NULL;
    return is_conclusive;
}

static bool take_turn(caller_t *caller, int64_t turn)
{
    entry_t *entry = (entry_t *)caller->ledger + turn;
    entry->acknowledged = ABSENT;
    entry->has_begun = true;
    if (turn % 2 == 0) {
        return live_through_in_session(caller, entry, name_of(KIND, turn));
    }
    return live_through(caller, entry, name_of(KIND, turn));
}

static void check_own_documents(caller_t *caller, int64_t turns)
{
    const entry_t *entries = caller->ledger;
    stored_t *stored = read_stored(caller, KIND, turns);
    for (int64_t i = 0; i < turns; i++) {
        const int64_t state = stored[i].copies == 0 ? ABSENT : stored[i].v;
        const int64_t acknowledged = entries[i].has_begun ? entries[i].acknowledged : ABSENT;
        const int64_t attempted = entries[i].has_begun ? entries[i].attempted : ABSENT;
        expect(caller, stored[i].copies <= 1 && (state == acknowledged || state == attempted),
               "%s is stored %" PRId64 " times in state %" PRId64 ", after %" PRId64
               " was acknowledged and %" PRId64 " attempted",
               name_of(KIND, i), stored[i].copies, state, acknowledged, attempted);
    }
    bson_free(stored);
}

const workload_t OWN_WRITES = {"a caller reads its own write", sizeof(entry_t), take_turn,
                               check_own_documents};
