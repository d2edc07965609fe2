/* Works out which tables a migration builds, renames and retires. */
#include "admin/reshard/migration.h"

#include "catalog/catalog.h"
#include "plan/unique.h"

migration_t migration_new(const job_t *job, migration_kind_t kind)
{
    return (migration_t){
        .job = job, .call = job->call, .kind = kind, .durability = DURABILITY_CALLERS};
}

const char *migration_word(const migration_t *migration)
{
    static const char *const WORDS[] = {[MIGRATION_RESHARD] = "reshard",
                                        [MIGRATION_ADOPTION] = "adopt",
                                        [MIGRATION_UNSPLIT] = "unsplit"};
    return WORDS[migration->kind];
}

void migration_derive(migration_t *migration)
{
    arena_t *arena = &migration->call->call_arena;
    migration->built = (tables_t){0};
    VEC_EACH (i, migration->to.tables) {
        if (migration->to.tables.items[i].state == TABLE_BUILDING) {
            VEC_PUSH(arena, migration->built, &migration->to.tables.items[i]);
        }
    }
    /* A table that the new layout keeps takes the generation that it has there, which may be its
     * own. Any other table is retired. */
    migration->renamed = layout_copy(arena, &migration->from);
    VEC_EACH (i, migration->renamed.tables) {
        table_t *table = &migration->renamed.tables.items[i];
        const table_t *successor = layout_table(&migration->to, table->name);
        if (successor && successor->state == TABLE_READY) {
            table->generation = successor->generation;
        } else {
            table->state = TABLE_RETIRED;
        }
    }
    migration->log = layout_log(&migration->from);
}

bool migration_renames_table(const migration_t *migration, size_t position)
{
    const table_t *before = &migration->from.tables.items[position];
    const table_t *after = &migration->renamed.tables.items[position];
    return after->state != before->state || after->generation != before->generation;
}

bool migration_keeps_constraints(const migration_t *migration, const table_t *table)
{
    arena_t *arena = &migration->call->arena;
    const bson_t *indexes = catalog_record(migration->call)->schema.indexes;
    return bson_equal(row_constraints_of(arena, &migration->from, table, indexes),
                      row_constraints_of(arena, &migration->to, table, indexes));
}
