#include "catalog/claim.h"

#include "catalog/metadata_write.h"
#include "layout/hash.h"
#include "layout/order.h"
#include "plan/filter.h"
#include "server/time_limit.h"

#include <xxhash.h>

enum { KEY_EXPIRY_MILLISECONDS = 4000 };

const bson_t *claims_older_than(call_t *call, const bson_t *filter, int32_t milliseconds)
{
    return filter_and(&call->arena, filter,
                      DOC(&call->arena, "$expr", "{", "$lte", "[", "$at", "{", "$subtract", "[",
                          "$$NOW", BCON_INT32(milliseconds), "]", "}", "]", "}"));
}

static const bson_t *delete_command(call_t *call, const bson_t *filter)
{
    return DOC(&call->arena, "delete", LAYOUTS_COLLECTION, "deletes", "[", "{", "q",
               BCON_DOCUMENT(filter), "limit", BCON_INT32(0), "}", "]");
}

status_t claims_delete(call_t *call, const bson_t *filter, int64_t *deleted)
{
    const bson_t *reply;
    TRY(metadata_write(call, delete_command(call, filter), &reply));
    *deleted = doc_int(reply, "n");
    return status_from_write_reply(call, reply, NULL);
}

static bson_t *filter_of(call_t *call, const bson_t *ids)
{
    return DOC(&call->arena, "_id", "{", "$in", BCON_ARRAY(ids), "}");
}

/* The upsert of a claim that another writer has meets a duplicate key. */
status_t claims_take(call_t *call, const bson_t *ids, claims_t *claims)
{
    arena_t *arena = &call->arena;
    bson_oid_init(&claims->owner, NULL);
    claims->ids = ids;
    const arena_t mark = *arena;
    const bson_t *update = DOC(arena, "$currentDate", "{", "at", BCON_BOOL(true), "}");
    list_t statements = list_new(arena);
    DOC_EACH (id, ids) {
        list_add(&statements,
                 DOC(arena, "q", "{", "_id", BCON_ITER(&id), "owner", BCON_OID(&claims->owner), "}",
                     "u", BCON_DOCUMENT(update), "upsert", BCON_BOOL(true)));
    }
    const status_t status = metadata_write_documents(
        call, DOC(arena, "update", LAYOUTS_COLLECTION, "updates", BCON_ARRAY(statements.doc)));
    arena_rewind(arena, &mark);
    return status;
}

int64_t claims_release(call_t *call, claims_t *claims)
{
    int64_t released = 0;
    if (claims->ids) {
        bson_t *filter = filter_of(call, claims->ids);
        BSON_APPEND_OID(filter, "owner", &claims->owner);
        time_limit_suspend(call);
        status_ignore(claims_delete(call, filter, &released));
        time_limit_resume(call);
        claims->ids = NULL;
    }
    return released;
}

/* ---- Claims on values ---- */

void claim_keys_add(arena_t *arena, claim_keys_t *keys, const assignments_t *values,
                    bool is_collated)
{
    /* A sum does not depend on the order of the fields. */
    uint64_t key = 0;
    VEC_EACH (i, *values) {
        const assignment_t *field = &values->items[i];
        const bool is_inexact = is_collated && value_rank(&field->value) == RANK_STRING;
        key += XXH3_64bits_withSeed(field->path, strlen(field->path),
                                    is_inexact ? 0 : hash_value(METHOD_XXH3, &field->value));
    }
    VEC_PUSH(arena, *keys, (int64_t)key);
}

static int compare_keys(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left;
    const int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* All writers take their claims in the same order, so one of two rivals gets all of its own. */
static const bson_t *ids_of_keys(call_t *call, const claim_keys_t *keys)
{
    qsort(keys->items, keys->count, sizeof(int64_t), compare_keys);
    list_t ids = list_new(&call->arena);
    bson_t *id = arena_doc(&call->arena);
    VEC_EACH (i, *keys) {
        if (i == 0 || keys->items[i] != keys->items[i - 1]) {
            bson_reinit(id);
            BSON_APPEND_UTF8(id, "collection", call_logical(call));
            BSON_APPEND_INT64(id, "lock", keys->items[i]);
            list_add(&ids, id);
        }
    }
    return ids.doc;
}

static status_t write_in_transaction(call_t *call, const bson_t *command)
{
    const bson_t *reply;
    TRY(run_write_command(call, command, &reply));
    return status_from_write_reply(call, reply, NULL);
}

static status_t take_in_transaction(call_t *call, const bson_t *ids)
{
    arena_t *arena = &call->arena;
    /* A transaction cannot write to a collection that was made after it began. Where the caller's
     * is older than the database's first record, it must do without claims. */
    if (call->in_callers_transaction) {
        const bson_t *find = DOC(arena, "find", LAYOUTS_COLLECTION, "projection", "{", "_id",
                                 BCON_INT32(1), "}", "limit", BCON_INT32(1));
        const bson_t *reply;
        TRY(run_read_command(call, find, &reply));
        if (!doc_has(reply, "cursor.firstBatch.0")) {
            return STATUS_OK;
        }
    }
    list_t docs = list_new(arena);
    bson_t *doc = arena_doc(arena);
    DOC_EACH (id, ids) {
        bson_reinit(doc);
        bson_append_iter(doc, "_id", -1, &id);
        list_add(&docs, doc);
    }
    TRY(write_in_transaction(
        call, DOC(arena, "insert", LAYOUTS_COLLECTION, "documents", BCON_ARRAY(docs.doc))));
    return write_in_transaction(call, delete_command(call, filter_of(call, ids)));
}

status_t claims_take_keys(call_t *call, const claim_keys_t *keys, claims_t *claims)
{
    if (keys->count == 0) {
        return STATUS_OK;
    }
    const bson_t *ids = ids_of_keys(call, keys);
    const status_t status =
        call_in_transaction(call) ? take_in_transaction(call, ids) : claims_take(call, ids, claims);
    if (!status_has_code(status, SERVER_DUPLICATE_KEY)) {
        return status;
    }
    int64_t expired;
    TRY(claims_delete(call, claims_older_than(call, filter_of(call, ids), KEY_EXPIRY_MILLISECONDS),
                      &expired));
    /* The duplicate has aborted the caller's transaction, which only the caller can run again. */
    if (call->in_callers_transaction) {
        return status_with_transient_label(
            call, status_with_kind(call, status_overtaken(call), FAILURE_TRANSIENT));
    }
    return status_overtaken(call);
}
