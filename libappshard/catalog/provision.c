/* The guarantee: no collection misses an index.
 *
 * This file makes a collection from the record, and reads the record again afterwards. Whoever adds
 * an index changes the record first, and lists the collections second. So where the two race, at
 * least one of them sees the other's work. */
#include "catalog/provision.h"

#include "catalog/cluster_placement.h"
#include "catalog/open_files.h"
#include "catalog/ownership.h"
#include "catalog/provisioned.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "plan/unique.h"
#include "server/driver_quirks.h"
#include "server/time_limit.h"
#include "server/transaction.h"

/* An index on an empty collection takes far less, unless it waits for a lock. */
enum { EMPTY_INDEX_MILLISECONDS = 2000 };

/* ---- Making one collection ---- */

typedef struct {
    const destination_t *destination;
    const bson_t *options;
    const bson_t *indexes; /* An array of specifications. */
} definition_t;

static bson_t *index_command(call_t *call, const char *name, const bson_t *indexes)
{
    return DOC(&call->arena, "createIndexes", BCON_UTF8(name), "indexes", BCON_ARRAY(indexes));
}

static status_t create_indexes(call_t *call, const definition_t *definition)
{
    const char *name = definition->destination->name;
    const status_t all_at_once =
        metadata_write(call, index_command(call, name, definition->indexes), NULL);
    if (!status_has_code(all_at_once, SERVER_INDEX_OPTIONS_CONFLICT)) {
        return all_at_once;
    }
    /* A collection that was made by hand may have one of the layout's indexes under another name,
     * and that one serves as well. One conflict fails the whole command, so each goes alone. */
    DOC_EACH (element, definition->indexes) {
        const bson_t *alone = DOC(&call->arena, "0", BCON_ITER(&element));
        status_t status = metadata_write(call, index_command(call, name, alone), NULL);
        if (index_is_own(iter_doc(&call->arena, &element))) {
            status = status_tolerate(status, SERVER_INDEX_OPTIONS_CONFLICT);
        }
        TRY(status);
    }
    return STATUS_OK;
}

static status_t ask_to_run_again(call_t *call)
{
    const status_t status =
        status_refusal(call, APPSHARD_ERROR_LAYOUT,
                       "a collection of %s had to be made first; run the transaction again",
                       call_logical_namespace(call));
    return status_with_transient_label(call, status);
}

/* A transaction locks even an absent collection that it has read, and the index build would wait
 * for that lock. Only the wait shows whether the caller's has; it must then end, and run again. */
static status_t create_indexes_beside_callers(call_t *call, const definition_t *definition)
{
    bson_t *command = index_command(call, definition->destination->name, definition->indexes);
    BSON_APPEND_INT32(command, "maxTimeMS", EMPTY_INDEX_MILLISECONDS);
    const status_t status = metadata_write(call, command, NULL);
    if (!status_has_code(status, SERVER_MAX_TIME_MS_EXPIRED)) {
        return status;
    }
    TRY(time_limit_check(call));
    status_ignore(quirk_abort_on_server(call));
    TRY(create_indexes(call, definition));
    return ask_to_run_again(call);
}

static status_t create_collection(call_t *call, const definition_t *definition,
                                  const bson_t *tuning)
{
    bson_t *command = DOC(&call->arena, "create", BCON_UTF8(definition->destination->name));
    bson_concat(command, definition->options);
    doc_append_all(command, tuning);
    return status_tolerate(metadata_write(call, command, NULL), SERVER_NAMESPACE_EXISTS);
}

static status_t make_outside_transaction(call_t *call, const definition_t *definition)
{
    const bool has_indexes = !bson_empty(definition->indexes);
    const bson_t *tuning = schema_tuning(&call->arena, definition->destination->table);
    /* createIndexes makes an absent collection too, but only with the default options. */
    const bool needs_create = tuning || !bson_empty(definition->options) || !has_indexes;
    if (needs_create && !definition->destination->has_uuid) {
        status_t status = create_collection(call, definition, tuning);
        /* A hosted server may forbid storage options, and the tuning serves only speed. */
        if (tuning && status_is_from_server(status)) {
            status = create_collection(call, definition, NULL);
        }
        TRY(status);
    }
    if (!has_indexes) {
        return STATUS_OK;
    }
    if (call->in_callers_transaction) {
        return create_indexes_beside_callers(call, definition);
    }
    return create_indexes(call, definition);
}

static status_t make_in_callers_transaction(call_t *call, const definition_t *definition)
{
    if (bson_empty(definition->indexes)) {
        return STATUS_OK; /* The write itself makes a collection that needs nothing. */
    }
    const bson_t *command = index_command(call, definition->destination->name, definition->indexes);
    return run_write_command(call, command, NULL);
}

typedef enum { OUTSIDE_TRANSACTION, IN_CALLERS_TRANSACTION } where_t;

bool provision_defers_indexes(const table_t *table)
{
    return table->state == TABLE_BUILDING && table_is_log(table) &&
           table_collections_per_period(table) == 1;
}

static const bson_t *only_unique(arena_t *arena, const bson_t *indexes)
{
    list_t unique = list_new(arena);
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_unique(index)) {
            list_add(&unique, index);
        }
    }
    return unique.doc;
}

static definition_t definition_of(call_t *call, const destination_t *destination)
{
    arena_t *arena = &call->arena;
    const table_t *table = destination->table;
    const record_t *record = catalog_record(call);
    const bool is_plain = catalog_is_plain(call) && table->state != TABLE_BUILDING;
    const bson_t *options = is_plain ? NULL : record->options;
    const bson_t *callers = is_plain ? NULL : record->indexes;
    const bson_t *indexes = schema_indexes(arena, catalog_layout_of(call, table), table, callers);
    if (record->reshard.phase == RESHARD_COPYING && provision_defers_indexes(table)) {
        indexes = only_unique(arena, indexes);
    }
    return (definition_t){.destination = destination,
                          .options = schema_options(arena, table, options),
                          .indexes = indexes};
}

static status_t make_collection(call_t *call, const destination_t *destination, where_t where)
{
    const definition_t definition = definition_of(call, destination);
    /* An index build on an existing collection waits for open transactions, this one included. */
    if (destination->has_uuid && call_in_transaction(call)) {
        return STATUS_OK;
    }
    if (where == IN_CALLERS_TRANSACTION) {
        return make_in_callers_transaction(call, &definition);
    }
    return make_outside_transaction(call, &definition);
}

/* ---- Making all of them ---- */

static status_t check_open_files(call_t *call, const destination_refs_t *destinations)
{
    int64_t collections = 0;
    int64_t files = 0;
    VEC_EACH (i, *destinations) {
        const destination_t *destination = destinations->items[i];
        if (!destination->has_uuid) {
            collections++;
            const table_t *table = destination->table;
            files += open_files_per_collection(call, catalog_layout_of(call, table), table);
        }
    }
    return open_files_check(call, collections, files);
}

static status_t make_each(call_t *call, const destination_refs_t *destinations, where_t where)
{
    strings_t shards = {0};
    VEC_EACH (i, *destinations) {
        const arena_t mark = call->arena;
        const destination_t *destination = destinations->items[i];
        TRY(make_collection(call, destination, where));
        if (!destination->has_uuid) {
            cluster_place_new(call, destination, &shards);
        }
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

/* Each collection that is made beside a transaction costs it one run, and the library cannot know
 * which ones the later statements need. So this makes the other partitions of the period too. It
 * does not where they would lack files, or would all stay on a cluster's primary shard. */
static status_t make_beside_callers_transaction(call_t *call, const destination_refs_t *needed)
{
    const destination_refs_t all = destinations_of_same_periods(call, needed);
    TRY(destinations_read_uuids(call, &all));
    bool makes_all = false;
    if (!cluster_placement_is_on(call)) {
        makes_all = check_open_files(call, &all) == STATUS_OK;
    }
    /* A transaction adds no index to a collection that exists, so one that is recorded meanwhile
     * must be added here. */
    retry_t retry = {0};
    for (;;) {
        const catalog_t *used = call->catalog;
        TRY(make_each(call, makes_all ? &all : needed, OUTSIDE_TRANSACTION));
        TRY(catalog_register(call));
        if (catalog_same_revision(used, call->catalog)) {
            return STATUS_OK;
        }
        TRY(record_retry_after_change(call, &retry));
    }
}

static bool all_exist(const destination_refs_t *destinations)
{
    VEC_EACH (i, *destinations) {
        if (!destinations->items[i]->has_uuid) {
            return false;
        }
    }
    return true;
}

const char *provision_lock_name(call_t *call)
{
    return arena_printf(&call->arena, "%s.appshard_making", call_logical(call));
}

static status_t lock_if_any_is_absent(call_t *call, const destination_refs_t *destinations)
{
    if (all_exist(destinations)) {
        return STATUS_OK;
    }
    const bson_t *find = DOC(&call->arena, "find", BCON_UTF8(provision_lock_name(call)));
    return run_read_command(call, find, NULL);
}

static bool transaction_can_make(call_t *call, const table_t *table)
{
    return catalog_deployment(call) == DEPLOYMENT_REPLICA_SET &&
           bson_empty(schema_options(&call->arena, table, catalog_record(call)->options));
}

/* A transaction cannot use a collection that was made outside it after it began, so the caller's
 * transaction makes what it can itself. The server allows that only under read concern "local".
 * Under any other, the collections are made outside, and the transaction must run again. */
static status_t make_for_callers_transaction(call_t *call, const destination_refs_t *destinations)
{
    destination_refs_t inside = {0};
    destination_refs_t outside = {0};
    VEC_EACH (i, *destinations) {
        destination_t *destination = destinations->items[i];
        if (destination->has_uuid || transaction_can_make(call, destination->table)) {
            VEC_PUSH(&call->arena, inside, destination);
        } else {
            VEC_PUSH(&call->arena, outside, destination);
        }
    }
    if (outside.count > 0) {
        TRY(make_beside_callers_transaction(call, &outside));
    }
    TRY(lock_if_any_is_absent(call, &inside));
    const status_t status = make_each(call, &inside, IN_CALLERS_TRANSACTION);
    if (!status_has_code(status, SERVER_INVALID_OPTIONS)) {
        return status;
    }
    TRY(make_beside_callers_transaction(call, &inside));
    return status_with_transient_label(call, status);
}

static status_t make_from_catalog(call_t *call, const destination_refs_t *destinations)
{
    TRY(destinations_read_uuids(call, destinations));
    TRY(ownership_check_destinations(call, destinations));
    TRY(check_open_files(call, destinations));
    if (call->in_callers_transaction) {
        TRY(make_for_callers_transaction(call, destinations));
    } else {
        TRY(make_each(call, destinations, OUTSIDE_TRANSACTION));
    }
    if (all_exist(destinations)) {
        return STATUS_OK;
    }
    return destinations_read_uuids(call, destinations);
}

/* Readers learn the periods from the record, so a period is there before its first write. */
static status_t record_periods(call_t *call, const destination_refs_t *destinations)
{
    VEC_EACH (i, *destinations) {
        const destination_t *destination = destinations->items[i];
        TRY(record_add_period(call, destination->table, destination->partition.period));
    }
    return STATUS_OK;
}

static bool has_log_collection(const destination_refs_t *destinations)
{
    VEC_EACH (i, *destinations) {
        if (table_is_log(destinations->items[i]->table)) {
            return true;
        }
    }
    return false;
}

static status_t make_until_record_agrees(call_t *call, const destination_refs_t *destinations,
                                         provision_mode_t mode)
{
    TRY(catalog_register(call));
    retry_t retry = {0};
    for (;;) {
        const catalog_t *used = call->catalog;
        if (mode != PROVISION_REINDEX) {
            TRY(record_periods(call, destinations));
        }
        TRY(make_from_catalog(call, destinations));
        if (has_log_collection(destinations)) {
            TRY(view_sync(call));
        }
        TRY(catalog_register(call));
        if (catalog_same_revision(used, call->catalog)) {
            provisioned_remember(call, destinations);
            return STATUS_OK;
        }
        TRY(record_retry_after_change(call, &retry));
    }
}

static status_t report_absent(call_t *call, const destination_refs_t *destinations)
{
    list_t names = list_new(&call->arena);
    VEC_EACH (i, *destinations) {
        list_add_string(&names, destinations->items[i]->name);
    }
    const status_t status =
        status_with_kind(call, ask_to_run_again(call), FAILURE_COLLECTION_ABSENT);
    return status_with_reply(call, status, DOC(&call->arena, "names", BCON_ARRAY(names.doc)));
}

/* Leaves only the destinations that neither memory nor the record's digests vouch for. */
static status_t skip_provisioned(call_t *call, provision_mode_t mode, destination_refs_t *pending)
{
    destination_refs_t (*unknown_among)(call_t *, const destination_refs_t *) = provisioned_recall;
    /* A write with a stale UUID would abort the caller's transaction, so that case asks too. */
    if (mode == PROVISION_VERIFIED || call->in_callers_transaction) {
        TRY(destinations_read_uuids(call, pending));
        unknown_among = provisioned_compare;
    }
    *pending = unknown_among(call, pending);
    if (pending->count == 0) {
        return STATUS_OK;
    }
    TRY(provisioned_learn_from_digests(call, pending));
    *pending = unknown_among(call, pending);
    return STATUS_OK;
}

status_t provision(call_t *call, destination_t *destinations, size_t count, provision_mode_t mode)
{
    if (count == 0) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    destination_refs_t pending = {0};
    for (size_t i = 0; i < count; i++) {
        VEC_PUSH(&call->arena, pending, &destinations[i]);
    }
    if (mode != PROVISION_REINDEX) {
        TRY(skip_provisioned(call, mode, &pending));
    }
    if (pending.count > 0 && transaction_has_begun(call)) {
        TRY(destinations_read_uuids(call, &pending));
        if (!all_exist(&pending)) {
            return report_absent(call, &pending);
        }
    }
    if (pending.count > 0) {
        TRY(make_until_record_agrees(call, &pending, mode));
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t provision_absent(call_t *call, status_t failure)
{
    const layout_t *layout = catalog_layout(call);
    destinations_t destinations = {0};
    DOC_EACH (name, doc_child(&call->arena, failure->reply, "names")) {
        VEC_EACH (t, layout->tables) {
            const table_t *table = &layout->tables.items[t];
            partition_t partition;
            if (name_is_partition(iter_string(&name), call_logical(call), table, &partition)) {
                VEC_PUSH(&call->arena, destinations, destination_of(call, table, partition));
            }
        }
    }
    return provision(call, destinations.items, destinations.count, PROVISION_CACHED);
}
