/* A collection is made from the record, and the record is read again afterwards. Whoever adds an
 * index changes the record first and lists the collections second. So one of the two always sees
 * the other, and no collection misses an index. */
#include "catalog/provision.h"

#include "base/lock.h"
#include "catalog/catalog.h"
#include "catalog/cluster_placement.h"
#include "catalog/open_files.h"
#include "plan/schema.h"
#include "server/commands.h"

typedef struct {
    uint8_t uuid[UUID_BYTES];
    bool indexed;
} provisioned_t;

typedef VEC(destination_t *) pending_t;

/* With `listed`, the destination has the server's uuid already, and memory must agree with it. */
static pending_t unknown_among(call_t *call, const pending_t *candidates, bool listed)
{
    pending_t unknown = {0};
    lock_shared();
    VEC_EACH (i, *candidates) {
        destination_t *destination = candidates->items[i];
        const provisioned_t *known = map_get(&call->target.state->provisioned, destination->name);
        const bool usable = known && (known->indexed || call_in_transaction(call));
        if (usable && !listed) {
            memcpy(destination->uuid, known->uuid, UUID_BYTES);
            destination->pinned = true;
        } else if (!usable || !destination->pinned ||
                   memcmp(destination->uuid, known->uuid, UUID_BYTES) != 0) {
            VEC_PUSH(&call->arena, unknown, destination);
        }
    }
    unlock_shared();
    return unknown;
}

static void remember(call_t *call, const pending_t *pending)
{
    map_t *provisioned = &call->target.state->provisioned;
    lock_shared();
    VEC_EACH (i, *pending) {
        const destination_t *destination = pending->items[i];
        bson_free(map_take(provisioned, destination->name));
        if (destination->pinned) {
            provisioned_t *known = bson_malloc(sizeof *known);
            memcpy(known->uuid, destination->uuid, UUID_BYTES);
            known->indexed = !call_in_transaction(call);
            map_put(provisioned, destination->name, known);
        }
    }
    unlock_shared();
}

/* Pins those that exist. */
static bool read_uuids(call_t *call, const pending_t *pending)
{
    const arena_t mark = call->arena;
    list_t names = list_new(&call->arena);
    VEC_EACH (i, *pending) {
        list_add_string(&names, pending->items[i]->name);
    }
    docs_t entries = {0};
    map_t by_name = {0};
    const bool ok = server_list_collections(
        call, DOC(&call->arena, "name", "{", "$in", BCON_ARRAY(names.doc), "}"), false, &entries);
    VEC_EACH (i, entries) {
        map_put(&by_name, doc_string(entries.items[i], "name"), (void *)entries.items[i]);
    }
    VEC_EACH (i, *pending) {
        destination_t *destination = pending->items[i];
        const bson_value_t uuid = doc_value(map_get(&by_name, destination->name), "info.uuid");
        destination->pinned =
            uuid.value_type == BSON_TYPE_BINARY && uuid.value.v_binary.data_len == UUID_BYTES;
        if (destination->pinned) {
            memcpy(destination->uuid, uuid.value.v_binary.data, UUID_BYTES);
        }
    }
    map_clear(&by_name, NULL);
    arena_rewind(&call->arena, &mark);
    return ok;
}

static bool check_budget(call_t *call, const pending_t *pending)
{
    int64_t collections = 0;
    int64_t files = 0;
    VEC_EACH (i, *pending) {
        if (!pending->items[i]->pinned) {
            const arena_t mark = call->arena;
            collections++;
            files +=
                open_files_per_collection(call, &call->catalog->layout, pending->items[i]->table);
            arena_rewind(&call->arena, &mark);
        }
    }
    return open_files_check(call, collections, files);
}

/* Readers learn the periods from the record, so one is there before its first collection. */
static bool record_period(call_t *call, const destination_t *destination)
{
    const period_unit_t unit = destination->table->period;
    if (catalog_has_period(call, destination->table, destination->partition.period)) {
        return true;
    }
    char label[PERIOD_LABEL_BYTES];
    period_label(unit, destination->partition.period, label);
    return catalog_update(
        call, DOC(&call->arena, "$addToSet", "{",
                  BCON_UTF8(arena_printf(&call->arena, "periods.%s", PERIOD_WORDS[unit])),
                  BCON_UTF8(label), "}"));
}

/* A collection that was made by hand may have one of the indexes under another name. */
static bool make_each_index(call_t *call, const bson_t *index_command)
{
    DOC_EACH (index, doc_child(&call->arena, index_command, "indexes")) {
        bson_t *command = doc_except(&call->arena, index_command, NAMES("indexes"));
        BCON_APPEND(command, "indexes", "[", BCON_ITER(&index), "]");
        if (!run_internal_write(call, command, NULL) &&
            !(index_is_own(iter_doc(&call->arena, &index)) &&
              call_tolerate(call, SERVER_INDEX_CONFLICT))) {
            return false;
        }
    }
    return true;
}

static bool create(call_t *call, const destination_t *destination, const bson_t *options,
                   const bson_t *tuning)
{
    bson_t *command = DOC(&call->arena, "create", BCON_UTF8(destination->name));
    bson_concat(command, options);
    doc_append_all(command, tuning);
    if (run_internal_write(call, command, NULL) || call_tolerate(call, SERVER_NAMESPACE_EXISTS)) {
        return true;
    }
    if (!tuning || call_server_code(call) == 0) {
        return false;
    }
    call_clear_failure(call); /* a hosted server may forbid storage options */
    return create(call, destination, options, NULL);
}

static bool make_outside(call_t *call, const destination_t *destination, const bson_t *options,
                         const bson_t *index_command)
{
    const bool has_indexes = doc_has(index_command, "indexes.0");
    const bson_t *tuning = schema_tuning(&call->arena, destination->table);
    if (!destination->pinned && (tuning || !bson_empty(options) || !has_indexes) &&
        !create(call, destination, options, tuning)) {
        return false;
    }
    return !has_indexes || run_internal_write(call, index_command, NULL) ||
           (call_tolerate(call, SERVER_INDEX_CONFLICT) && make_each_index(call, index_command));
}

/* A transaction cannot use a collection that was made outside it after it began, so the caller's
 * makes its own. Only read concern "local" allows that; any other must start again. */
static bool make_inside(call_t *call, const destination_t *destination, const bson_t *options,
                        const bson_t *index_command)
{
    if (!doc_has(index_command, "indexes.0") || run_write_command(call, index_command, NULL)) {
        return true;
    }
    if (call_server_code(call) != SERVER_INVALID_OPTIONS) {
        return false;
    }
    failure_t failure = call_take_failure(call);
    if (!make_outside(call, destination, options, index_command)) {
        bson_destroy(failure.reply);
        return false;
    }
    BCON_APPEND(failure.reply, "errorLabels", "[", "TransientTransactionError", "]");
    return call_restore_failure(call, failure);
}

static bool make(call_t *call, const destination_t *destination)
{
    const arena_t mark = call->arena;
    const catalog_t *catalog = call->catalog;
    const bson_t *options = schema_options(&call->arena, destination->table, catalog->options);
    const bson_t *indexes =
        schema_indexes(&call->arena, &catalog->layout, destination->table, catalog->indexes);
    const bson_t *index_command = DOC(&call->arena, "createIndexes", BCON_UTF8(destination->name),
                                      "indexes", BCON_ARRAY(indexes));
    bool ok = record_period(call, destination);
    /* An index build would wait for the open transaction, and that for the build. */
    if (ok && !(destination->pinned && call_in_transaction(call))) {
        const bool inside = call->in_callers_transaction &&
                            catalog->deployment == DEPLOYMENT_REPLICA_SET && bson_empty(options);
        ok = (inside ? make_inside : make_outside)(call, destination, options, index_command);
    }
    arena_rewind(&call->arena, &mark);
    return ok;
}

static bool make_all(call_t *call, const pending_t *pending)
{
    if (!catalog_register(call)) {
        return false;
    }
    for (;;) {
        const catalog_t *source = call->catalog;
        bool all_existed = true;
        strings_t shards = {0};
        if (!read_uuids(call, pending) || !check_budget(call, pending)) {
            return false;
        }
        VEC_EACH (i, *pending) {
            all_existed = all_existed && pending->items[i]->pinned;
            if (!make(call, pending->items[i])) {
                return false;
            }
            if (!pending->items[i]->pinned) {
                cluster_place_new(call, pending->items[i], &shards);
            }
        }
        if ((!all_existed && !read_uuids(call, pending)) || !catalog_register(call)) {
            return false;
        }
        if (catalog_same_revision(source, call->catalog)) {
            remember(call, pending);
            return true;
        }
    }
}

bool provision(call_t *call, destination_t *destinations, size_t count, provision_mode_t mode)
{
    const arena_t mark = call->arena;
    pending_t pending = {0};
    for (size_t i = 0; i < count; i++) {
        VEC_PUSH(&call->arena, pending, &destinations[i]);
    }
    /* A pin that fails would abort the caller's transaction. */
    const bool ask = mode == PROVISION_VERIFIED || call->in_callers_transaction;
    bool ok = !ask || count == 0 || read_uuids(call, &pending);
    if (ok && mode != PROVISION_REINDEX) {
        pending = unknown_among(call, &pending, ask);
    }
    ok = ok && (pending.count == 0 || make_all(call, &pending));
    arena_rewind(&call->arena, &mark);
    return ok;
}
