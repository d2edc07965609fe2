#include "catalog/ownership.h"

#include "base/lock.h"
#include "catalog/cache.h"
#include "catalog/inventory.h"
#include "catalog/provisioned.h"
#include "layout/codec.h"
#include "plan/schema.h"
#include "plan/union.h"
#include "server/commands.h"

enum { SAMPLE_DOCUMENTS = 5, COLLECTIONS_PER_SAMPLE = 256 };

/* ---- Memory ---- */

static bool is_known(const call_t *call, const char *name)
{
    const collection_state_t *state = call->target.state;
    global_lock();
    const bool is_found = map_get(&state->provisioned, name) || map_get(&state->owned, name);
    global_unlock();
    return is_found;
}

static void remember(call_t *call, const char *name)
{
    collection_state_t *state = call->target.state;
    global_lock();
    if (!map_get(&state->owned, name)) {
        map_put(&state->owned, name, state);
    }
    global_unlock();
}

/* An adoption has checks of its own, and a reshard has checked the names that it builds under. The
 * logical name is the program's collection in any case. */
static bool needs_check(const call_t *call, const table_t *table, const char *name)
{
    return call->kind != CALL_ADOPT && table->state != TABLE_BUILDING &&
           strcmp(name, call_logical(call)) != 0 && !is_known(call, name);
}

/* ---- The evidence ---- */

/* What the first documents of one collection show. */
typedef struct {
    const destination_t *destination;
    size_t documents;
    size_t misplaced;
    size_t keyless; /* These belong in the first bucket, as any stranger's documents would. */
} sample_t;

static void add_to_sample(sample_t *sample, const bson_t *doc)
{
    const table_t *table = sample->destination->table;
    partition_t partition;
    sample->documents++;
    if (!place_stored(table, doc, &partition, NULL) ||
        partition_compare(&partition, &sample->destination->partition) != 0) {
        sample->misplaced++;
    } else if (table->key.count > 0 && !doc_has(doc, table->key.items[0])) {
        sample->keyless++;
    }
}

/* Takes samples of one table, with one command. */
static status_t take_samples(call_t *call, sample_t *samples, size_t count)
{
    arena_t *arena = &call->arena;
    const table_t *table = samples[0].destination->table;
    collection_set_t collections = {.table = table};
    for (size_t i = 0; i < count; i++) {
        VEC_PUSH(arena, collections.names, samples[i].destination->name);
    }
    const bson_t *tail =
        DOC(arena, "0", "{", "$limit", BCON_INT32(SAMPLE_DOCUMENTS), "}", "1", "{", "$project",
            BCON_DOCUMENT(table_partition_key_projection(arena, table)), "}");
    list_t stages = list_new(arena);
    union_append(arena, &(union_spec_t){.collections = &collections, .tail = tail, .tagged = true},
                 &stages);
    const bson_t *command =
        DOC(arena, "aggregate", BCON_UTF8(collections.names.items[0]), "pipeline",
            BCON_ARRAY(stages.doc), "cursor", "{", "batchSize", BCON_INT32(INT32_MAX), "}");
    const bson_t *reply;
    TRY(run_internal_read(call, call->target.database, command, &reply));
    DOC_EACH (element, doc_child(arena, reply, "cursor.firstBatch")) {
        const bson_t *doc = iter_doc(arena, &element);
        const char *source = doc_string(doc, SOURCE_FIELD);
        for (size_t i = 0; i < count; i++) {
            if (strcmp(source, samples[i].destination->name) == 0) {
                add_to_sample(&samples[i], doc);
            }
        }
    }
    return STATUS_OK;
}

/* An index of the layout's own proves the collection to be the layout's. Any other index on the key
 * excuses documents that lack the key, but not misplaced ones. */
static bool indexes_vouch(arena_t *arena, const sample_t *sample, const bson_t *indexes)
{
    const bool is_mostly_misplaced = 2 * sample->misplaced > sample->documents;
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        const char *first_field = doc_first_key(doc_child(arena, index, "key"));
        if (index_is_own(index) ||
            (!is_mostly_misplaced &&
             strcmp(first_field, sample->destination->table->key.items[0]) == 0)) {
            return true;
        }
    }
    return false;
}

/* Only the index on the key tells the layout's keyless documents from a stranger's. A change to the
 * program's indexes may leave a bucket without that one, so from then on they are no evidence. */
static size_t count_suspicious(const call_t *call, const sample_t *sample)
{
    const bool has_had_no_change =
        catalog_record(call)->revision == 1 && sample->destination->table->generation == 1;
    return sample->misplaced + (has_had_no_change ? sample->keyless : 0);
}

static status_t judge(call_t *call, const sample_t *sample)
{
    const char *name = sample->destination->name;
    if (2 * count_suspicious(call, sample) > sample->documents) {
        const bson_t *indexes;
        TRY(server_list_indexes(call, name, &indexes));
        if (!indexes_vouch(&call->arena, sample, indexes)) {
            return status_refusal(
                call, APPSHARD_ERROR_LAYOUT,
                "%s has a name that the layout of %s uses, but the layout did not "
                "make it, and its documents do not belong there; rename it "
                "without the library",
                call_namespace(call, name), call_logical(call));
        }
    }
    remember(call, name);
    return STATUS_OK;
}

static status_t check_samples(call_t *call, sample_t *samples, size_t count)
{
    TRY(take_samples(call, samples, count));
    for (size_t i = 0; i < count; i++) {
        TRY(judge(call, &samples[i]));
    }
    return STATUS_OK;
}

/* A collection that is dropped meanwhile is no danger. A user may lack the right to look, and the
 * check must not cost that user the call. */
static status_t tolerate_unseen(status_t status)
{
    if (status_is(status, FAILURE_UNAUTHORIZED)) {
        return STATUS_OK;
    }
    status = status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
    return status_tolerate(status, SERVER_QUERY_PLAN_KILLED);
}

static status_t check_existing(call_t *call, const destination_refs_t *existing)
{
    for (size_t next = 0; next < existing->count;) {
        const arena_t mark = call->arena;
        const table_t *table = existing->items[next]->table;
        VEC(sample_t) samples = {0};
        while (next < existing->count && existing->items[next]->table == table &&
               samples.count < COLLECTIONS_PER_SAMPLE) {
            VEC_PUSH(&call->arena, samples, (sample_t){.destination = existing->items[next]});
            next++;
        }
        TRY(tolerate_unseen(check_samples(call, samples.items, samples.count)));
        arena_rewind(&call->arena, &mark);
    }
    return STATUS_OK;
}

/* ---- Which collections ---- */

status_t ownership_check_destinations(call_t *call, const destination_refs_t *destinations)
{
    destination_refs_t unknown = {0};
    VEC_EACH (i, *destinations) {
        destination_t *destination = destinations->items[i];
        if (destination->has_uuid && needs_check(call, destination->table, destination->name)) {
            VEC_PUSH(&call->arena, unknown, destination);
        }
    }
    return check_existing(call, &unknown);
}

static destination_refs_t unknown_in(call_t *call, const collection_set_t *collections)
{
    destination_refs_t unknown = {0};
    VEC_EACH (i, collections->partitions) {
        if (needs_check(call, collections->table, collections->names.items[i])) {
            destination_t *destination = arena_alloc(&call->arena, sizeof *destination);
            *destination = (destination_t){.table = collections->table,
                                           .partition = collections->partitions.items[i],
                                           .name = collections->names.items[i]};
            VEC_PUSH(&call->arena, unknown, destination);
        }
    }
    return unknown;
}

static status_t check_set(call_t *call, const collection_set_t *collections)
{
    destination_refs_t unknown = unknown_in(call, collections);
    if (unknown.count == 0) {
        return STATUS_OK;
    }
    TRY(provisioned_read_digests(call, &unknown));
    unknown = unknown_in(call, collections);
    if (unknown.count == 0) {
        return STATUS_OK;
    }
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    const collection_set_t existing = inventory_select(call, collections->table, &names);
    destination_refs_t present = {0};
    VEC_EACH (i, unknown) {
        if (inventory_has(&existing, &unknown.items[i]->partition)) {
            VEC_PUSH(&call->arena, present, unknown.items[i]);
        }
    }
    return check_existing(call, &present);
}

status_t ownership_check_set(call_t *call, const collection_set_t *collections)
{
    /* Without a record, the preflight check has just found all of them empty. */
    if (!record_exists(catalog_record(call))) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    const status_t status = check_set(call, collections);
    arena_rewind(&call->arena, &mark);
    return tolerate_unseen(status);
}

static status_t check_table(call_t *call, const table_t *table, const strings_t *names)
{
    const collection_set_t existing = inventory_select(call, table, names);
    const destination_refs_t unknown = unknown_in(call, &existing);
    return check_existing(call, &unknown);
}

/* A drop also takes what has the retired or the former names of an earlier layout. */
static status_t check_earlier(call_t *call, const bson_t *tables, const strings_t *names)
{
    layout_t earlier;
    if (!tables_decode(&call->arena, tables, catalog_layout(call), &earlier)) {
        return STATUS_OK;
    }
    VEC_EACH (t, earlier.tables) {
        table_t *table = &earlier.tables.items[t];
        TRY(check_table(call, table, names));
        table->state = TABLE_READY;
        TRY(check_table(call, table, names));
    }
    return STATUS_OK;
}

status_t ownership_check_all(call_t *call)
{
    const record_t *record = catalog_record(call);
    if (!record_exists(record)) {
        return STATUS_OK;
    }
    const arena_t mark = call->arena;
    strings_t names = {0};
    TRY(inventory_collection_names(call, &names));
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (t, layout->tables) {
        TRY(check_table(call, &layout->tables.items[t], &names));
    }
    VEC_EACH (i, record->earlier) {
        TRY(check_earlier(call, record->earlier.items[i], &names));
    }
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}
