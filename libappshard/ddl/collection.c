#include "ddl/collection.h"

#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/provision.h"
#include "ddl/indexes.h"
#include "layout/names.h"
#include "plan/schema.h"
#include "server/commands.h"
#include "write/write.h"

bson_t *command_on(scratch_t *scratch, const bson_t *command, const char *collection)
{
    const char *name = doc_first_key(command);
    bson_t *copy = DOC(scratch, BCON_UTF8(name), BCON_UTF8(collection));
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
    call->resumes = scratch_printf(&call->kept, "%s", name);
    return write_check_target(call) && catalog_refresh(call);
}

bool ddl_existing(call_t *call, scope_t *existing)
{
    return catalog_open(call) && inventory_of_table(call, catalog_subject(call).opened, existing);
}

const char *ddl_first(call_t *call, const scope_t *existing)
{
    return existing->names.count > 0 ? existing->names.items[0]
                                     : cell_name(&call->scratch, call_logical(call),
                                                 existing->table, cell_anchor(existing->table));
}

bool ddl_make_anchor(call_t *call)
{
    const table_t *log = layout_log(&call->catalog->layout);
    destination_t anchor = destination_of(call, log, cell_anchor(log));
    return provision(call, &anchor, 1, PROVISION_VERIFIED);
}

static const bson_t *options_in(scratch_t *scratch, const bson_t *command)
{
    return doc_except(scratch, command, NAMES(doc_first_key(command), "comment", "maxTimeMS"));
}

static bool record_options(call_t *call, const bson_t *options)
{
    return catalog_update(call, DOC(&call->scratch, "$set", "{", "options", BCON_DOCUMENT(options),
                                    "}", "$inc", "{", "revision", BCON_INT64(1), "}"));
}

bool ddl_create(call_t *call, const bson_t *command, const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    const bson_t *options = options_in(scratch, command);
    scope_t existing;
    if (!ddl_begin(call, command) || !schema_check_options(options, &call->failure.error) ||
        !catalog_register(call) || !ddl_existing(call, &existing) ||
        !wire_write(call, command_on(scratch, command, ddl_first(call, &existing)), reply)) {
        return false;
    }
    return existing.names.count > 0 || (record_options(call, options) && ddl_make_anchor(call));
}

bool ddl_modify(call_t *call, const bson_t *command, const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    const bson_t *changes = options_in(scratch, command);
    const bson_t *others = doc_except(scratch, changes, CHANGEABLE_OPTIONS);
    if (!bson_empty(others)) {
        return CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                         "collMod cannot change \"%s\" under a layout; to change an index, drop it "
                         "and create it again",
                         doc_first_key(others));
    }
    scope_t existing;
    if (!ddl_begin(call, command) || !ddl_existing(call, &existing) ||
        !wire_write(call, command_on(scratch, command, ddl_first(call, &existing)), reply) ||
        !catalog_register(call)) {
        return false;
    }
    bson_t *options = scratch_adopt(scratch, bson_copy(changes));
    DOC_EACH (option, call->catalog->options) {
        if (!bson_has_field(changes, bson_iter_key(&option))) {
            doc_append_iter(options, &option);
        }
    }
    bool ok = record_options(call, options) && ddl_existing(call, &existing);
    VEC_EACH (i, existing.names) {
        ok = ok && wire_write(call, command_on(scratch, command, existing.names.items[i]), reply);
    }
    return ok;
}

bool drop_physical(call_t *call, const char *name)
{
    const scratch_t mark = call->scratch;
    const bool ok = wire_own_write(call, DOC(&call->scratch, "drop", BCON_UTF8(name)), NULL) ||
                    call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND);
    scratch_rewind(&call->scratch, &mark);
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

/* The anchor goes last, for a change stream shows its drop as the logical collection's. */
static bool drop_tables(call_t *call, const char *anchor)
{
    const layout_t *layout = &call->catalog->layout;
    strings_t names = {0};
    if (!inventory_names(call, &names)) {
        return false;
    }
    for (size_t t = layout->tables.count; t-- > 0;) {
        const scope_t existing = inventory_select(call, &layout->tables.items[t], &names);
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
        !wire_own_write(call, DOC(&call->scratch, "create", BCON_UTF8(anchor)), NULL) &&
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
    scratch_t *scratch = &call->scratch;
    const bool marked = catalog_update_if(call, DOC(scratch, "busy", "{", "$ne", "reshard", "}"),
                                          DOC(scratch, "$set", "{", "busy", "drop", "}"),
                                          "was dropped during the call; call again");
    call->failure.of_layout = !marked && call->failure.error.domain == APPSHARD_ERROR_DOMAIN;
    return marked;
}

bool ddl_drop(call_t *call, const bson_t *command, const bson_t **reply)
{
    scratch_t *scratch = &call->scratch;
    scope_t existing;
    if (!ddl_begin(call, command) || !ddl_existing(call, &existing)) {
        return false;
    }
    const bson_t *indexes = NULL;
    if (existing.names.count > 0 && !indexes_read(call, existing.names.items[0], false, &indexes) &&
        !call_tolerate(call, SERVER_NAMESPACE_NOT_FOUND)) {
        return false;
    }
    if (call->catalog->record || existing.names.count > 0) {
        const char *anchor =
            cell_name(scratch, call_logical(call), existing.table, cell_anchor(existing.table));
        if ((!call->catalog->record && !catalog_register(call)) || !mark_for_drop(call) ||
            !drop_tables(call, anchor) || !catalog_remove(call)) {
            return false;
        }
    }
    if (!indexes) { /* whether dropping nothing is an error depends on the server's version */
        return wire_write(call, command, reply);
    }
    *reply = DOC(scratch, "nIndexesWas", BCON_INT32((int32_t)bson_count_keys(indexes)), "ns",
                 BCON_UTF8(call_namespace(call, call_logical(call))), "ok", BCON_DOUBLE(1));
    return true;
}
