/* Documents keep their places, so the new name must have the same layout. The exception is a log
 * that is not split: it can leave its layout, and its query tables are then dropped. */
#include "ddl/rename.h"

#include "base/path.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "ddl/collection.h"
#include "ddl/indexes.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"

static bool rename_physical(call_t *from, const char *name, const call_t *to, const char *new_name,
                            bool drop_target, const bson_t **reply)
{
    arena_t *arena = &from->arena;
    return run_write_command_on(
        from, "admin",
        DOC(arena, "renameCollection", BCON_UTF8(call_namespace(from, name)), "to",
            BCON_UTF8(arena_printf(arena, "%s.%s", to->target.database, new_name)), "dropTarget",
            BCON_BOOL(drop_target)),
        reply);
}

static bool leave_layout(call_t *from, call_t *to, const char *log, bool drop_target,
                         const bson_t **reply)
{
    arena_t *arena = &from->arena;
    const bson_t *indexes;
    if (!rename_physical(from, log, to, to->target.name, drop_target, reply) ||
        !indexes_read(to, to->target.name, true, &indexes)) {
        return false;
    }
    DOC_EACH (element, indexes) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_is_own(index) &&
            !run_write_command(to,
                               DOC(arena, "dropIndexes", BCON_UTF8(to->target.name), "index",
                                   BCON_UTF8(doc_string(index, "name"))),
                               NULL)) {
            return false;
        }
    }
    const bson_t *ignored;
    return ddl_drop(from, DOC(arena, "drop", BCON_UTF8(from->target.name)), &ignored) ||
           call_tolerate(from, SERVER_NAMESPACE_NOT_FOUND);
}

/* Marks both records, so that no call sees a half of either collection. */
static bool begin_move(call_t *from, call_t *to, const bson_t *command,
                       const collection_set_t *source, const bson_t **reply)
{
    arena_t *arena = &from->arena;
    collection_set_t taken;
    if (!ddl_existing(to, &taken)) {
        return false;
    }
    if (taken.names.count > 0 &&
        !doc_flag(command, "dropTarget")) { /* the server words the error */
        return rename_physical(from, source->names.items[0], to, taken.names.items[0], false,
                               reply);
    }
    const bson_t *ignored;
    if ((to->catalog->record &&
         !ddl_drop(to, DOC(arena, "drop", BCON_UTF8(to->target.name)), &ignored) &&
         !call_tolerate(to, SERVER_NAMESPACE_NOT_FOUND)) ||
        !catalog_register(to) || !catalog_register(from)) {
        return false;
    }
    to->switches = true;
    bson_t *carried = doc_except(arena, from->catalog->record, NAMES("_id", "epoch", "revision"));
    BSON_APPEND_UTF8(carried, "busy", "renameCollection");
    return catalog_update(to, DOC(arena, "$set", BCON_DOCUMENT(carried))) &&
           catalog_update(from, DOC(arena, "$set", "{", "busy", "renameCollection", "}"));
}

static bool move_tables(call_t *from, call_t *to, const bson_t **reply)
{
    const layout_t *layout = &from->catalog->layout;
    strings_t names = {0};
    if (!inventory_names(from, &names)) {
        return false;
    }
    *reply = DOC(&from->arena, "ok", BCON_DOUBLE(1));
    VEC_EACH (t, layout->tables) {
        const collection_set_t existing = inventory_select(from, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            if (!rename_physical(from, existing.names.items[i], to,
                                 partition_name(&from->arena, call_logical(to), existing.table,
                                                existing.partitions.items[i]),
                                 true, reply)) {
                return false;
            }
        }
    }
    return drop_leftovers(from, &names, false) &&
           catalog_update(to, DOC(&to->arena, "$unset", "{", "busy", "", "}", "$inc", "{",
                                  "revision", BCON_INT64(1), "}")) &&
           catalog_remove(from);
}

static bool rename_between(call_t *from, call_t *to, const bson_t *command, const bson_t **reply)
{
    if (!from->target.state) {
        return CALL_FAIL(from, APPSHARD_ERROR_REFUSED,
                         "renaming a plain collection to %s would leave its documents unplaced; "
                         "rename it without the library, then run \"appshard adopt %s\"",
                         to->target.name, call_namespace(to, to->target.name));
    }
    collection_set_t source;
    if (!ddl_begin(from, command) || !ddl_existing(from, &source)) {
        return false;
    }
    if (from->catalog->resharding) {
        return CALL_FAIL(from, APPSHARD_ERROR_REFUSED,
                         "%s cannot be renamed during its reshard; let that finish, or abandon it",
                         from->target.name);
    }
    const bool resumed = doc_has(from->catalog->record, "busy");
    const char *first = ddl_first(from, &source);
    if ((source.names.count == 0 && !resumed) ||
        from->target.state == to->target.state) { /* the server words the error */
        return rename_physical(from, first, to, source.names.count ? first : to->target.name, false,
                               reply);
    }
    if (!to->target.state && !table_is_split(source.table)) {
        return leave_layout(from, to, first, doc_flag(command, "dropTarget"), reply);
    }
    if (!to->target.state ||
        layouts_differ(&from->arena, &from->catalog->layout, to->target.state->configured)) {
        return CALL_FAIL(from, APPSHARD_ERROR_REFUSED,
                         "%s can be renamed only to a name with the same layout; give %s that "
                         "layout in shard.ini, or copy the documents with $out",
                         from->target.name, to->target.name);
    }
    if (!ddl_begin(to, command)) {
        return false;
    }
    if (resumed && !doc_has(to->catalog->record, "busy")) {
        return source.names.count == 0
                   ? catalog_remove(from)
                   : CALL_FAIL(from, APPSHARD_ERROR_REFUSED,
                               "%s is being renamed to another name; finish that rename",
                               from->target.name);
    }
    return (resumed || begin_move(from, to, command, &source, reply)) &&
           move_tables(from, to, reply);
}

static void start_on(call_t *side, call_t *call, const char *namespace)
{
    const char *dot = strchr(namespace, '.');
    call_start_beside(side, call, path_root(&call->arena, namespace), dot ? dot + 1 : "");
}

bool rename_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    call_t from;
    call_t to;
    start_on(&from, call, doc_string(command, "renameCollection"));
    start_on(&to, call, doc_string(command, "to"));
    const bson_t *answer = NULL;
    const bool ok = rename_between(&from, &to, command, &answer);
    *reply =
        ok && answer ? arena_copy(&call->arena, answer) : DOC(&call->arena, "ok", BCON_DOUBLE(1));
    call_note_concern_error(call, from.concern_error, from.concern_labels);
    if (!ok) {
        call_restore_failure(call, call_take_failure(call_failed(&from) ? &from : &to));
    }
    call_finish(&to);
    call_finish(&from);
    return ok;
}
