/* Derives a table's copy from a log document. */
#include "admin/verify/table_copy.h"

#include "base/doc.h"
#include "base/path.h"
#include "layout/placement.h"

const bson_t *copy_of(const table_t *table, const bson_t *doc, bson_t *buffer)
{
    if (table_is_log(table)) {
        return doc;
    }
    bson_reinit(buffer);
    row_append(buffer, &table->fields, doc);
    return buffer;
}

const bson_t *copies_projection(arena_t *arena, const table_t *log, const tables_t *copies)
{
    strings_t fields = {0};
    VEC_PUSH(arena, fields, "_id");
    const strings_t partition_key = table_partition_key(arena, log);
    VEC_EACH (i, partition_key) {
        strings_add_once(arena, &fields, path_root(arena, partition_key.items[i]));
    }
    VEC_EACH (t, *copies) {
        const table_t *copy = copies->items[t];
        if (table_is_log(copy)) {
            return NULL;
        }
        VEC_EACH (i, copy->fields) {
            strings_add_once(arena, &fields, copy->fields.items[i]);
        }
    }
    return projection_of(arena, &fields);
}

bool every_table_can_place(const tables_t *tables, const bson_t *doc)
{
    VEC_EACH (t, *tables) {
        partition_t partition;
        if (!place_stored(tables->items[t], doc, &partition, NULL)) {
            return false;
        }
    }
    return true;
}
