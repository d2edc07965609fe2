#include "catalog/inventory.h"

#include "catalog/catalog.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "server/commands.h"

bool inventory_names(call_t *call, strings_t *names)
{
    arena_t *arena = &call->arena;
    const char *logical = call_logical(call);
    /* A range needs no escaping, as a pattern would: '`' is the character after '_'. */
    const bson_t *filter = DOC(arena, "name", "{", "$gte", BCON_UTF8(logical), "$lt",
                               BCON_UTF8(arena_printf(arena, "%s`", logical)), "}");
    docs_t entries = {0};
    if (!server_list_collections(call, filter, true, &entries)) {
        return false;
    }
    VEC_EACH (i, entries) {
        VEC_PUSH(arena, *names, doc_string(entries.items[i], "name"));
    }
    return true;
}

static int compare_partitions(const void *left, const void *right)
{
    return partition_compare(left, right);
}

collection_set_t inventory_select(call_t *call, const table_t *table, const strings_t *names)
{
    collection_set_t collections = {.table = table};
    VEC_EACH (i, *names) {
        partition_t partition;
        if (name_is_partition(names->items[i], call_logical(call), table, &partition)) {
            VEC_PUSH(&call->arena, collections.partitions, partition);
        }
    }
    if (collections.partitions.count > 0) {
        qsort(collections.partitions.items, collections.partitions.count, sizeof(partition_t),
              compare_partitions);
    }
    collections.names =
        partition_names(&call->arena, call_logical(call), table, &collections.partitions);
    return collections;
}

static void add_leftovers(call_t *call, const bson_t *tables, const strings_t *names,
                          bool only_retired, strings_t *leftovers)
{
    const layout_t *present = &call->catalog->layout;
    layout_t other;
    if (!tables_decode(&call->arena, tables, present, &other)) {
        return;
    }
    VEC_EACH (i, *names) {
        bool belongs = false;
        partition_t partition;
        VEC_EACH (t, other.tables) {
            table_t table = other.tables.items[t];
            belongs = belongs ||
                      (table.state == TABLE_RETIRED &&
                       name_is_partition(names->items[i], call_logical(call), &table, &partition));
            table.state = TABLE_READY;
            belongs = belongs ||
                      (!only_retired &&
                       name_is_partition(names->items[i], call_logical(call), &table, &partition));
        }
        VEC_EACH (t, present->tables) {
            belongs = belongs && !name_is_partition(names->items[i], call_logical(call),
                                                    &present->tables.items[t], &partition);
        }
        if (belongs) {
            strings_add_once(&call->arena, leftovers, names->items[i]);
        }
    }
}

strings_t inventory_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    arena_t *arena = &call->arena;
    const bson_t *record = call->catalog->record;
    strings_t leftovers = {0};
    DOC_EACH (tables, doc_child(arena, record, "earlier")) {
        add_leftovers(call, iter_doc(arena, &tables), names, only_retired, &leftovers);
    }
    if (!only_retired) {
        add_leftovers(call, doc_child(arena, record, "reshard.tables"), names, false, &leftovers);
    }
    return leftovers;
}

bool inventory_of_table(call_t *call, const table_t *table, collection_set_t *existing)
{
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    *existing = inventory_select(call, table, &names);
    return true;
}

bool inventory_narrow(call_t *call, collection_set_t *collections)
{
    collection_set_t existing;
    if (!inventory_of_table(call, collections->table, &existing)) {
        return false;
    }
    partitions_t kept = {0};
    for (size_t i = 0; i < collections->partitions.count && existing.partitions.count > 0; i++) {
        if (bsearch(&collections->partitions.items[i], existing.partitions.items,
                    existing.partitions.count, sizeof(partition_t), compare_partitions)) {
            VEC_PUSH(&call->arena, kept, collections->partitions.items[i]);
        }
    }
    if (kept.count == 0) {
        VEC_PUSH(&call->arena, kept,
                 existing.partitions.count > 0 ? existing.partitions.items[0]
                                               : first_partition(collections->table));
    }
    collections->partitions = kept;
    collections->names =
        partition_names(&call->arena, call_logical(call), collections->table, &kept);
    return true;
}

/* A transaction sees the collections that it made, and a listing does not. */
bool inventory_narrow_if_wide(call_t *call, collection_set_t *collections)
{
    enum { FEW_COLLECTIONS = 8 };
    return collections->names.count <= FEW_COLLECTIONS || call_in_transaction(call) ||
           inventory_narrow(call, collections);
}
