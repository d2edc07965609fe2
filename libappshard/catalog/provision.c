/* The guarantee: no collection misses an index.
 *
 * This file makes a collection from the record, and reads the record again afterwards. Whoever adds
 * an index changes the record first, and lists the collections second. So where the two race, at
 * least one of them sees the other's work. */
#include "catalog/provision.h"

#include "base/clock.h"
#include "catalog/cluster_placement.h"
#include "catalog/open_files.h"
#include "catalog/ownership.h"
#include "catalog/periods.h"
#include "catalog/provisioned.h"
#include "catalog/view.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/driver_quirks.h"
#include "server/time_limit.h"
#include "server/transaction.h"

/* An index on an empty collection takes far less, unless it waits for a lock. */
enum { EMPTY_INDEX_MILLISECONDS = 2000 };

/* ---- Making one collection ---- */

typedef struct {
    const destination_t *destination;
    schema_t schema;
} definition_t;

static bson_t *index_command(call_t *call, const definition_t *definition)
{
    return DOC(&call->arena, "createIndexes", BCON_UTF8(definition->destination->name), "indexes",
               BCON_ARRAY(definition->schema.indexes));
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
    bson_t *command = index_command(call, definition);
    BSON_APPEND_INT32(command, "maxTimeMS", EMPTY_INDEX_MILLISECONDS);
    const status_t status = metadata_write(call, command, NULL);
    if (!status_has_code(status, SERVER_MAX_TIME_MS_EXPIRED)) {
        return status;
    }
    TRY(time_limit_check(call));
    status_ignore(quirk_abort_on_server(call));
    TRY(metadata_write(call, index_command(call, definition), NULL));
    return ask_to_run_again(call);
}

static status_t create_collection(call_t *call, const definition_t *definition,
                                  const bson_t *tuning)
{
    bson_t *command = DOC(&call->arena, "create", BCON_UTF8(definition->destination->name));
    bson_concat(command, definition->schema.options);
    doc_append_all(command, tuning);
    return status_tolerate(metadata_write(call, command, NULL), SERVER_NAMESPACE_EXISTS);
}

static status_t make_outside_transaction(call_t *call, const definition_t *definition)
{
    const bool has_indexes = !bson_empty(definition->schema.indexes);
    const bson_t *tuning = schema_tuning(&call->arena, definition->destination->table);
    /* createIndexes makes an absent collection too, but only with the default options. */
    const bool needs_create = tuning || !bson_empty(definition->schema.options) || !has_indexes;
    if (needs_create) {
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
    return metadata_write(call, index_command(call, definition), NULL);
}

typedef enum { OUTSIDE_TRANSACTION, IN_CALLERS_TRANSACTION } where_t;

/* A new collection gets the unfinished indexes too, since their builder may not see it. */
static status_t make_collection(call_t *call, const destination_t *destination, where_t where)
{
    const definition_t definition = {
        destination, conform_definition(call, destination->table, catalog_record(call)->building)};
    if (where == OUTSIDE_TRANSACTION) {
        return make_outside_transaction(call, &definition);
    }
    /* The write itself makes a collection that needs nothing. */
    return bson_empty(definition.schema.indexes)
               ? STATUS_OK
               : run_write_command(call, index_command(call, &definition), NULL);
}

/* ---- Making all of them ---- */

static const conform_t FOR_WRITE = {.makes_absent = true, .serves_write = true};

static status_t check_open_files(call_t *call, const destination_refs_t *destinations)
{
    int64_t collections = 0;
    int64_t files = 0;
    bool leaves_window = false;
    VEC_EACH (i, *destinations) {
        const destination_t *destination = destinations->items[i];
        if (!destination->has_uuid) {
            collections++;
            const table_t *table = destination->table;
            files += open_files_per_collection(call, catalog_layout_of(call, table), table);
            /* Admission has counted one bucket of a period, and its others come later. */
            leaves_window |=
                table_collections_per_period(table) > 1 &&
                !layout_window_has(catalog_layout(call), table, destination->partition.period,
                                   clock_wall_milliseconds());
        }
    }
    if (leaves_window && call->kind == CALL_WRITE) {
        const open_files_t server = open_files_read(call);
        return open_files_check_outside_window(call, &server, files);
    }
    return open_files_check(call, collections, files);
}

static status_t make_each(call_t *call, const destination_refs_t *destinations, where_t where,
                          const conform_t *conform)
{
    strings_t shards = {0};
    VEC_EACH (i, *destinations) {
        const arena_t mark = call->arena;
        const destination_t *destination = destinations->items[i];
        bool exists = destination->has_uuid;
        if (!exists && conform->makes_absent) {
            const status_t status = make_collection(call, destination, where);
            /* Another process has just made it, under another revision. */
            exists = status_is_index_conflict(status) && !call_in_transaction(call);
            TRY(exists ? STATUS_OK : status);
            cluster_place_new(call, destination, &shards);
        }
        /* An index build on an existing collection waits for open transactions, this one included.
         */
        if (exists && !call_in_transaction(call)) {
            TRY(conform_collection(call, destination, conform));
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
        TRY(make_each(call, makes_all ? &all : needed, OUTSIDE_TRANSACTION, &FOR_WRITE));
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
           bson_empty(schema_options(&call->arena, table, catalog_record(call)->schema.options));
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
    const status_t status = make_each(call, &inside, IN_CALLERS_TRANSACTION, &FOR_WRITE);
    if (!status_has_code(status, SERVER_INVALID_OPTIONS)) {
        return status;
    }
    TRY(make_beside_callers_transaction(call, &inside));
    return status_with_transient_label(call, status);
}

static status_t make_from_catalog(call_t *call, const destination_refs_t *destinations,
                                  const conform_t *conform)
{
    TRY(destinations_read_uuids(call, destinations));
    TRY(ownership_check_destinations(call, destinations));
    TRY(conform->makes_absent ? check_open_files(call, destinations) : STATUS_OK);
    if (call->in_callers_transaction) {
        TRY(make_for_callers_transaction(call, destinations));
    } else {
        TRY(make_each(call, destinations, OUTSIDE_TRANSACTION, conform));
    }
    if (all_exist(destinations)) {
        return STATUS_OK;
    }
    return destinations_read_uuids(call, destinations);
}

/* Readers learn the periods from the record, so a period is there before its first write. Each
 * table's go in one update, because the view is made anew for each. */
static status_t record_periods(call_t *call, const destination_refs_t *destinations)
{
    for (size_t next = 0; next < destinations->count;) {
        const table_t *table = destinations->items[next]->table;
        partitions_t partitions = {0};
        for (; next < destinations->count && destinations->items[next]->table == table; next++) {
            VEC_PUSH(&call->arena, partitions, destinations->items[next]->partition);
        }
        TRY(periods_add(call, table, &partitions));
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

status_t provision_conform(call_t *call, const destination_refs_t *destinations, conform_t conform)
{
    status_t (*const read_record)(call_t *) =
        conform.makes_absent ? catalog_register : catalog_refresh;
    TRY(read_record(call));
    retry_t retry = {0};
    for (;;) {
        const catalog_t *used = call->catalog;
        if (conform.serves_write) {
            TRY(record_periods(call, destinations));
            conform.building = catalog_record(call)->building;
        }
        const status_t made = make_from_catalog(call, destinations, &conform);
        /* A call that drops an index aborts the builds which have it among their indexes. */
        TRY(status_tolerate(made, SERVER_INDEX_BUILD_ABORTED));
        if (conform.makes_absent && has_log_collection(destinations)) {
            TRY(view_sync(call));
        }
        TRY(read_record(call));
        if (!made && catalog_same_revision(used, call->catalog)) {
            provisioned_remember(call, destinations);
            return STATUS_OK;
        }
        conform.earlier = &used->record;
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

static status_t learn_from_digests(call_t *call, const destination_refs_t *wanted)
{
    if (!record_exists(catalog_record(call)) || catalog_is_resharding(call)) {
        return STATUS_OK;
    }
    /* The periods come first, since that update also brings the digests of a period that was made
     * after the call's record was read. Only those of the window are made ahead. */
    const destination_refs_t firsts = destinations_one_per_period(call, wanted);
    VEC_EACH (i, firsts) {
        const destination_t *first = firsts.items[i];
        if (!layout_window_has(catalog_layout(call), first->table, first->partition.period,
                               clock_wall_milliseconds())) {
            continue;
        }
        const status_t status = periods_add_if_idle(call, first->table, first->partition.period);
        /* The record is gone or in use. Provisioning reads it anew, and waits or refuses. */
        if (status_is(status, FAILURE_REFUSED)) {
            return STATUS_OK;
        }
        TRY(status);
    }
    return provisioned_read_digests(call, &firsts);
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
    TRY(learn_from_digests(call, pending));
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
    TRY(skip_provisioned(call, mode, &pending));
    if (pending.count > 0 && transaction_has_begun(call)) {
        TRY(destinations_read_uuids(call, &pending));
        if (!all_exist(&pending)) {
            return report_absent(call, &pending);
        }
    }
    if (pending.count > 0) {
        TRY(provision_conform(call, &pending, FOR_WRITE));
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
