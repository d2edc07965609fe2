#include "ddl/collection.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "ddl/indexes.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"
#include "write/write.h"

bson_t *command_on(arena_t *arena, const bson_t *command, const char *collection)
{
    const char *name = doc_first_key(command);
    bson_t *copy = DOC(arena, BCON_UTF8(name), BCON_UTF8(collection));
    doc_append_except(copy, command, NAMES(name));
    return copy;
}

bool ddl_begin(call_t *call, const bson_t *command)
{
    const char *name = doc_first_key(command);
    if (call->in_callers_transaction) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "%s changes many collections, which a transaction cannot; run it before "
                         "the transaction",
                         name);
    }
    call_read_for_writing(call);
    call->writes = true;
    call->resumes = arena_printf(&call->call_arena, "%s", name);
    return write_check_target(call) && catalog_refresh(call);
}

bool ddl_existing(call_t *call, collection_set_t *existing)
{
    return catalog_open(call) &&
           inventory_of_table(call, catalog_plan_input(call).opened, existing);
}

const char *ddl_first(call_t *call, const collection_set_t *existing)
{
    return existing->names.count > 0
               ? existing->names.items[0]
               : partition_name(&call->arena, call_logical(call), existing->table,
                                first_partition(existing->table));
}

bool ddl_make_first_partition(call_t *call)
{
    const table_t *log = layout_log(&call->catalog->layout);
    destination_t anchor = destination_of(call, log, first_partition(log));
    return provision(call, &anchor, 1, PROVISION_VERIFIED);
}

static const bson_t *options_in(arena_t *arena, const bson_t *command)
{
    return doc_except(arena, command, NAMES(doc_first_key(command), "comment", "maxTimeMS"));
}

static bool record_options(call_t *call, const bson_t *options)
{
    return catalog_update(call, DOC(&call->arena, "$set", "{", "options", BCON_DOCUMENT(options),
                                    "}", "$inc", "{", "revision", BCON_INT64(1), "}"));
}

bool ddl_create(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *options = options_in(arena, command);
    collection_set_t existing;
    if (!ddl_begin(call, command) || !schema_check_options(options, &call->failure.error) ||
        !catalog_register(call) || !ddl_existing(call, &existing) ||
        !run_write_command(call, command_on(arena, command, ddl_first(call, &existing)), reply)) {
        return false;
    }
    return existing.names.count > 0 ||
           (record_options(call, options) && ddl_make_first_partition(call));
}

bool ddl_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    const bson_t *changes = options_in(arena, command);
    const bson_t *others = doc_except(arena, changes, CHANGEABLE_OPTIONS);
    if (!bson_empty(others)) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "collMod cannot change \"%s\" under a layout; to change an index, drop it "
                         "and create it again",
                         doc_first_key(others));
    }
    collection_set_t existing;
    if (!ddl_begin(call, command) || !ddl_existing(call, &existing) ||
        !run_write_command(call, command_on(arena, command, ddl_first(call, &existing)), reply) ||
        !catalog_register(call)) {
        return false;
    }
    bson_t *options = arena_adopt(arena, bson_copy(changes));
    DOC_EACH (option, call->catalog->options) {
        if (!bson_has_field(changes, bson_iter_key(&option))) {
            doc_append_iter(options, &option);
        }
    }
    bool ok = record_options(call, options) && ddl_existing(call, &existing);
    VEC_EACH (i, existing.names) {
        ok = ok &&
             run_write_command(call, command_on(arena, command, existing.names.items[i]), reply);
    }
    return ok;
}

bool drop_physical(call_t *call, const char *name)
{
    const arena_t mark = call->arena;
    const bool ok = run_internal_write(call, DOC(&call->arena, "drop", BCON_UTF8(name)), NULL) ||
                    call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND);
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool drop_leftovers(call_t *call, const strings_t *names, bool only_retired)
{
    const strings_t leftovers = inventory_leftovers(call, names, only_retired);
    VEC_EACH (i, leftovers) {
        if (!drop_physical(call, leftovers.items[i])) {
            return false;
        }
    }
    return true;
}

/* The first partition goes last, for a change stream shows its drop as the logical collection's. */
static bool drop_tables(call_t *call, const char *anchor)
{
    const layout_t *layout = &call->catalog->layout;
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    for (size_t t = layout->tables.count; t-- > 0;) {
        const collection_set_t existing = inventory_select(call, &layout->tables.items[t], &names);
        VEC_EACH (i, existing.names) {
            if (strcmp(existing.names.items[i], anchor) != 0 &&
                !drop_physical(call, existing.names.items[i])) {
                return false;
            }
        }
    }
    if (!drop_leftovers(call, &names, false)) {
        return false;
    }
    const bool watched = call->catalog->deployment != DEPLOYMENT_STANDALONE;
    if (watched && !strings_contain(&names, anchor) &&
        !run_internal_write(call, DOC(&call->arena, "create", BCON_UTF8(anchor)), NULL) &&
        !call_tolerate(call, SERVER_NAMESPACE_EXISTS)) {
        return false;
    }
    return drop_physical(call, anchor) &&
           (!strings_contain(&names, call_logical(call)) ||
            strcmp(anchor, call_logical(call)) == 0 || drop_physical(call, call_logical(call)));
}

/* Unless a switch has marked the record first; the drop then starts again after it. */
static bool mark_for_drop(call_t *call)
{
    arena_t *arena = &call->arena;
    const bool marked = catalog_update_if(call, DOC(arena, "busy", "{", "$ne", "reshard", "}"),
                                          DOC(arena, "$set", "{", "busy", "drop", "}"),
                                          "was dropped during the call; call again");
    call->failure.of_layout = !marked && call->failure.error.domain == APPSHARD_ERROR_DOMAIN;
    return marked;
}

bool ddl_drop(call_t *call, const bson_t *command, const bson_t **reply)
{
    arena_t *arena = &call->arena;
    collection_set_t existing;
    if (!ddl_begin(call, command) || !ddl_existing(call, &existing)) {
        return false;
    }
    const bson_t *indexes = NULL;
    if (existing.names.count > 0 && !indexes_read(call, existing.names.items[0], false, &indexes) &&
        !call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND)) {
        return false;
    }
    if (call->catalog->record || existing.names.count > 0) {
        const char *anchor = partition_name(arena, call_logical(call), existing.table,
                                            first_partition(existing.table));
        if ((!call->catalog->record && !catalog_register(call)) || !mark_for_drop(call) ||
            !drop_tables(call, anchor) || !catalog_remove(call)) {
            return false;
        }
    }
    if (!indexes) { /* whether dropping nothing is an error depends on the server's version */
        return run_write_command(call, command, reply);
    }
    *reply = DOC(arena, "nIndexesWas", BCON_INT32((int32_t)bson_count_keys(indexes)), "ns",
                 BCON_UTF8(call_namespace(call, call_logical(call))), "ok", BCON_DOUBLE(1));
    return true;
}
