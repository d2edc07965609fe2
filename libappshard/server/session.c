#include "server/session.h"

#include "base/clock.h"
#include "server/commands.h"
#include "server/driver_quirks.h"

enum { ID_BYTES = 16, STALL_SECONDS = 2, LONGEST_POLL_MILLISECONDS = 200 };

/* The last byte holds a UUID's version, which is 4 in every id that a driver makes. */
static void write_mark(uint8_t *id, session_use_t use)
{
    const uint8_t mark[SESSION_MARK_BYTES] = {'a', 'p', 'p', 's', 'h', 'd', (uint8_t)(0x80 + use)};
    memcpy(id, mark, sizeof mark);
}

status_t session_start(call_t *call, session_use_t use, session_t *session)
{
    bson_error_t error;
    session->driver = mongoc_client_start_session(call->target.client, NULL, &error);
    if (!session->driver) {
        return status_from_error(call, &error, NULL);
    }
    uint8_t *id = quirk_session_id(session->driver);
    memcpy(session->unmarked, id, SESSION_MARK_BYTES);
    write_mark(id, use);
    return STATUS_OK;
}

void session_end(const session_t *session)
{
    memcpy(quirk_session_id(session->driver), session->unmarked, SESSION_MARK_BYTES);
    mongoc_client_session_destroy(session->driver);
}

const bson_t *session_mark_range(arena_t *arena, session_use_t first, session_use_t last)
{
    uint8_t lowest[ID_BYTES] = {0};
    uint8_t highest[ID_BYTES];
    memset(highest, UINT8_MAX, sizeof highest);
    write_mark(lowest, first);
    write_mark(highest, last);
    return DOC(arena, "$gte", BCON_BIN(BSON_SUBTYPE_UUID, lowest, ID_BYTES), "$lte",
               BCON_BIN(BSON_SUBTYPE_UUID, highest, ID_BYTES));
}

/* ---- Stalled transactions ---- */

static const bson_t *marked_transactions_stage(arena_t *arena)
{
    const bson_t *is_marked =
        session_mark_range(arena, SESSION_FOR_TRANSACTION, SESSION_FOR_HIDDEN_TRANSACTION);
    return DOC(arena, "$match", "{", "lsid.id", BCON_DOCUMENT(is_marked), "transaction", "{",
               "$exists", BCON_BOOL(true), "}", "}");
}

/* Gives a document for each transaction that is running no command on any shard. The document stays
 * the same for as long as the transaction sends none. */
static docs_t list_idle_transactions(call_t *call)
{
    arena_t *arena = &call->arena;
    const bson_t *by_session =
        DOC(arena, "_id", "$lsid.id", "number", "{", "$max", "$transaction.parameters.txnNumber",
            "}", "work", "{", "$sum", "$transaction.timeActiveMicros", "}", "active", "{", "$max",
            "$active", "}");
    const bson_t *command =
        DOC(arena, "aggregate", BCON_INT32(1), "pipeline", "[", "{", "$currentOp", "{", "}", "}",
            BCON_DOCUMENT(marked_transactions_stage(arena)), "{", "$group",
            BCON_DOCUMENT(by_session), "}", "{", "$match", "{", "active", BCON_BOOL(false), "}",
            "}", "]", "cursor", "{", "batchSize", BCON_INT32(INT32_MAX), "}");
    const bson_t *reply;
    status_ignore(run_internal_read(call, "admin", command, &reply));
    docs_t idle = {0};
    docs_add_array(arena, &idle, doc_child(arena, reply, "cursor.firstBatch"));
    return idle;
}

static void keep_unchanged(docs_t *suspects, const docs_t *idle)
{
    size_t kept = 0;
    VEC_EACH (i, *suspects) {
        VEC_EACH (j, *idle) {
            if (bson_equal(suspects->items[i], idle->items[j])) {
                suspects->items[kept++] = suspects->items[i];
                break;
            }
        }
    }
    suspects->count = kept;
}

static bool kill_sessions(call_t *call, const docs_t *stalled)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, *stalled) {
        bson_t *lsid = arena_doc(&call->arena);
        const bson_value_t id = doc_value(stalled->items[i], "_id");
        BSON_APPEND_VALUE(lsid, "id", &id);
        list_add(&ids, lsid);
    }
    const bson_t *command = DOC(&call->arena, "killSessions", BCON_ARRAY(ids.doc));
    return run_internal_read(call, "admin", command, NULL) == STATUS_OK;
}

bool sessions_end_stalled(call_t *call)
{
    const arena_t mark = call->arena;
    docs_t suspects = list_idle_transactions(call);
    const int64_t deadline = clock_after_seconds(STALL_SECONDS);
    /* A live transaction moves on within a few milliseconds, so the first looks come soon. */
    for (int64_t pause = 5; suspects.count > 0 && !clock_passed(deadline); pause *= 2) {
        pause = BSON_MIN(pause, (int64_t)LONGEST_POLL_MILLISECONDS);
        clock_sleep_milliseconds(pause);
        const docs_t idle = list_idle_transactions(call);
        keep_unchanged(&suspects, &idle);
    }
    const bool has_ended_any = suspects.count > 0 && kill_sessions(call, &suspects);
    arena_rewind(&call->arena, &mark);
    return has_ended_any;
}
