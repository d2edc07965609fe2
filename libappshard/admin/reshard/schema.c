#include "admin/reshard/migration.h"

#include "admin/init.h"
#include "catalog/inventory.h"
#include "ddl/indexes.h"
#include "plan/schema.h"
#include "server/commands.h"

static bool align_collection(call_t *call, const char *name)
{
    arena_t *arena = &call->arena;
    const bson_t *present;
    if (!indexes_read(call, name, false, &present)) {
        return false;
    }
    DOC_EACH (element, present) {
        const bson_t *index = iter_doc(arena, &element);
        bson_iter_t its_name;
        if (index_is_callers(index) && doc_find(index, "name", &its_name) &&
            !run_write_command(
                call, DOC(arena, "dropIndexes", BCON_UTF8(name), "index", BCON_ITER(&its_name)),
                NULL)) {
            return false;
        }
    }
    bson_t *command = DOC(arena, "collMod", BCON_UTF8(name));
    doc_append_only(command, call->catalog->options, CHANGEABLE_OPTIONS);
    return run_write_command(call, command, NULL);
}

bool migration_align_schema(migration_t *migration)
{
    call_t *call = migration->call;
    arena_t *arena = &call->arena;
    const bson_t *schema = doc_only(arena, call->catalog->record, NAMES("indexes", "options"));
    const bson_t *aligned = doc_child(arena, call->catalog->record, "reshard.schema");
    const table_t *log = layout_log(&migration->to);
    if (!migration_check_schema(migration, call->catalog->indexes, call->catalog->options)) {
        return false;
    }
    if (aligned && bson_equal(schema, aligned)) {
        return true;
    }
    collection_set_t existing = {0};
    bool ok = !aligned || log->state != TABLE_BUILDING || inventory_of_table(call, log, &existing);
    for (size_t i = 0; ok && i < existing.names.count; i++) {
        ok = align_collection(call, existing.names.items[i]) && migration_beat(migration->job);
    }
    making_t made;
    return ok && make_tables(migration->job, &migration->built, &made) &&
           migration_note(migration, DOC(arena, "reshard.schema", BCON_DOCUMENT(schema)), NULL,
                          NULL);
}

bool migration_schema_is_aligned(const migration_t *migration)
{
    arena_t *arena = &migration->call->arena;
    const bson_t *record = migration->call->catalog->record;
    return bson_equal(doc_only(arena, record, NAMES("indexes", "options")),
                      doc_child(arena, record, "reshard.schema"));
}
