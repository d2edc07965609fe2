#include "catalog/inventory.h"

#include "catalog/catalog.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "server/commands.h"

#include <xxhash.h>

enum { MAX_COLLECTIONS_WITHOUT_LISTING = 8, ASIDE_DIGITS = 8 };

static status_t list_names(call_t *call, bool with_views, strings_t *names)
{
    arena_t *arena = &call->arena;
    const char *logical = call_logical(call);
    /* Every physical name is the logical name, or that and '.' or '_'. The next character after
     * those is '`', so a range matches them all, and unlike a regular expression it needs no
     * escaping. */
    const char *end = arena_printf(arena, "%s`", logical);
    const bson_t *filter =
        DOC(arena, "name", "{", "$gte", BCON_UTF8(logical), "$lt", BCON_UTF8(end), "}");
    docs_t entries = {0};
    TRY(server_list_collections(call, filter, true, &entries));
    VEC_EACH (i, entries) {
        if (with_views || strcmp(doc_string(entries.items[i], "type"), "view") != 0) {
            VEC_PUSH(arena, *names, doc_string(entries.items[i], "name"));
        }
    }
    return STATUS_OK;
}

status_t inventory_names(call_t *call, strings_t *names)
{
    return list_names(call, true, names);
}

status_t inventory_collection_names(call_t *call, strings_t *names)
{
    return list_names(call, false, names);
}

static int compare_partitions(const void *left, const void *right)
{
    return partition_compare(left, right);
}

static bool is_leaving(const call_t *call, const table_t *table, partition_t partition)
{
    return call->catalog && table->state == TABLE_READY &&
           record_is_leaving(catalog_record(call), table->period, partition.period);
}

static collection_set_t select_among(call_t *call, const table_t *table, const strings_t *names,
                                     bool leaving)
{
    partitions_t partitions = {0};
    VEC_EACH (i, *names) {
        partition_t partition;
        if (name_is_partition(names->items[i], call_logical(call), table, &partition) &&
            is_leaving(call, table, partition) == leaving) {
            VEC_PUSH(&call->arena, partitions, partition);
        }
    }
    if (partitions.count > 0) {
        qsort(partitions.items, partitions.count, sizeof(partition_t), compare_partitions);
    }
    return (collection_set_t){
        .table = table,
        .names = partition_names(&call->arena, call_logical(call), table, &partitions),
        .partitions = partitions};
}

collection_set_t inventory_select(call_t *call, const table_t *table, const strings_t *names)
{
    return select_among(call, table, names, false);
}

collection_set_t inventory_select_leaving(call_t *call, const table_t *table,
                                          const strings_t *names)
{
    return select_among(call, table, names, true);
}

strings_t inventory_leaving(call_t *call, const strings_t *names)
{
    const layout_t *layout = catalog_layout(call);
    strings_t all = {0};
    for (size_t t = layout->tables.count; t-- > 0;) {
        const strings_t leaving =
            inventory_select_leaving(call, &layout->tables.items[t], names).names;
        VEC_EACH (i, leaving) {
            VEC_PUSH(&call->arena, all, leaving.items[i]);
        }
    }
    return all;
}

status_t inventory_of_table(call_t *call, const table_t *table, collection_set_t *existing)
{
    strings_t names = {0};
    TRY(inventory_names(call, &names));
    *existing = inventory_select(call, table, &names);
    return STATUS_OK;
}

static const char *const ASIDE_INFIXES[] = {[ASIDE_DOCUMENTS] = ".aside.log.",
                                            [ASIDE_ROWS] = ".aside.rows.",
                                            [ASIDE_UNKNOWN] = ".aside.unknown.",
                                            [ASIDE_TEMPLATE] = TEMPLATE_INFIX};

const char *inventory_new_aside_name(call_t *call, aside_kind_t kind)
{
    /* A whole ObjectId could make the name too long. */
    bson_oid_t unique;
    bson_oid_init(&unique, NULL);
    return arena_printf(&call->arena, "%s%s%08" PRIx32, call_logical(call), ASIDE_INFIXES[kind],
                        (uint32_t)XXH3_64bits(unique.bytes, sizeof unique.bytes));
}

aside_kind_t inventory_aside_kind(const call_t *call, const char *name)
{
    const size_t length = strlen(call_logical(call));
    if (strncmp(name, call_logical(call), length) != 0) {
        return ASIDE_NONE;
    }
    for (aside_kind_t kind = ASIDE_DOCUMENTS; kind <= ASIDE_TEMPLATE; kind++) {
        const size_t infix_length = strlen(ASIDE_INFIXES[kind]);
        if (strncmp(name + length, ASIDE_INFIXES[kind], infix_length) != 0) {
            continue;
        }
        const char *digits = name + length + infix_length;
        if (strspn(digits, "0123456789abcdef") == ASIDE_DIGITS && digits[ASIDE_DIGITS] == '\0') {
            return kind;
        }
    }
    return ASIDE_NONE;
}

strings_t inventory_aside(call_t *call, const strings_t *names, aside_kind_t kind)
{
    strings_t aside = {0};
    VEC_EACH (i, *names) {
        if (inventory_aside_kind(call, names->items[i]) == kind) {
            VEC_PUSH(&call->arena, aside, names->items[i]);
        }
    }
    return aside;
}

static bool is_in_use(const call_t *call, const char *name)
{
    const layout_t *layout = catalog_layout(call);
    VEC_EACH (i, layout->tables) {
        if (catalog_table_has_name(call, &layout->tables.items[i], name)) {
            return true;
        }
    }
    return false;
}

/* A retired table's data is under its retired names, and its fences are under the names that it had
 * while it was in use. A half-built table has those too, or its staged ones. */
static bool is_leftover_of(const call_t *call, const layout_t *other, const char *name,
                           bool only_retired)
{
    VEC_EACH (i, other->tables) {
        table_t table = other->tables.items[i];
        if ((table.state == TABLE_RETIRED || !only_retired) &&
            catalog_table_has_name(call, &table, name)) {
            return true;
        }
        table = table_unstaged(&table);
        table.state = TABLE_READY;
        if (!only_retired && catalog_table_has_name(call, &table, name)) {
            return true;
        }
    }
    return false;
}

static void add_leftovers(call_t *call, const bson_t *tables, const strings_t *names,
                          bool only_retired, strings_t *leftovers)
{
    layout_t other;
    if (!tables_decode(&call->arena, tables, catalog_layout(call), &other)) {
        return;
    }
    VEC_EACH (i, *names) {
        const char *name = names->items[i];
        if (is_leftover_of(call, &other, name, only_retired) && !is_in_use(call, name)) {
            strings_add_once(&call->arena, leftovers, name);
        }
    }
}

strings_t inventory_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    const record_t *record = catalog_record(call);
    strings_t leftovers = only_retired ? (strings_t){0} : inventory_leaving(call, names);
    VEC_EACH (i, record->earlier) {
        add_leftovers(call, record->earlier.items[i], names, only_retired, &leftovers);
    }
    if (only_retired) {
        return leftovers;
    }
    add_leftovers(call, record->reshard.to, names, false, &leftovers);
    /* A switch that was taken back may have left a fence under the log's retired name. */
    table_t retired_log = *catalog_log(call);
    retired_log.state = TABLE_RETIRED;
    VEC_EACH (i, *names) {
        if (inventory_aside_kind(call, names->items[i]) != ASIDE_NONE ||
            (record_is_resharding(record) &&
             catalog_table_has_name(call, &retired_log, names->items[i]))) {
            VEC_PUSH(&call->arena, leftovers, names->items[i]);
        }
    }
    return leftovers;
}

bool inventory_has(const collection_set_t *existing, const partition_t *partition)
{
    const partitions_t *sorted = &existing->partitions;
    return sorted->count > 0 &&
           bsearch(partition, sorted->items, sorted->count, sizeof *partition, compare_partitions);
}

/* No listing shows a collection that the caller's transaction has made, so that is asked itself. */
static status_t check_filled_in_transaction(call_t *call, const char *name, bool *is_filled)
{
    const arena_t mark = call->arena;
    const bson_t *reply;
    TRY(run_read_command(call,
                         DOC(&call->arena, "find", BCON_UTF8(name), "projection", "{", "_id",
                             BCON_INT32(1), "}", "limit", BCON_INT32(1), "singleBatch",
                             BCON_BOOL(true)),
                         &reply));
    *is_filled = doc_has(reply, "cursor.firstBatch.0");
    arena_rewind(&call->arena, &mark);
    return STATUS_OK;
}

status_t inventory_narrow(call_t *call, collection_set_t *collections)
{
    const table_t *table = collections->table;
    collection_set_t existing;
    TRY(inventory_of_table(call, table, &existing));
    partitions_t narrowed = {0};
    VEC_EACH (i, collections->partitions) {
        bool exists = inventory_has(&existing, &collections->partitions.items[i]);
        if (!exists && call->in_callers_transaction) {
            TRY(check_filled_in_transaction(call, collections->names.items[i], &exists));
        }
        if (exists) {
            VEC_PUSH(&call->arena, narrowed, collections->partitions.items[i]);
        }
    }
    if (narrowed.count == 0) {
        const partition_t any =
            existing.partitions.count > 0 ? existing.partitions.items[0] : first_partition(table);
        VEC_PUSH(&call->arena, narrowed, any);
    }
    collections->partitions = narrowed;
    collections->names = partition_names(&call->arena, call_logical(call), table, &narrowed);
    return STATUS_OK;
}

status_t inventory_narrow_if_wide(call_t *call, collection_set_t *collections)
{
    /* In the caller's transaction, a listing saves no round trip. */
    if (collections->names.count <= MAX_COLLECTIONS_WITHOUT_LISTING ||
        call->in_callers_transaction) {
        return STATUS_OK;
    }
    return inventory_narrow(call, collections);
}
