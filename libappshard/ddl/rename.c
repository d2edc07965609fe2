/* Renames a logical collection by renaming each of its physical collections.
 *
 * No document moves, so the new name must have the same layout. The exception is a log that is not
 * split: it can leave its layout and become a plain collection, and its query tables are dropped.
 *
 * Both records are locked while the collections are renamed, so that no call sees half of either
 * side. The source is locked first and removed last, and each lock names both sides. So a rename
 * that finds its own names in the source's lock resumes one that was interrupted. */
#include "ddl/rename.h"

#include "base/path.h"
#include "catalog/inventory.h"
#include "catalog/periods.h"
#include "catalog/record_update.h"
#include "catalog/view.h"
#include "config/lookup.h"
#include "ddl/drop.h"
#include "ddl/physical.h"
#include "layout/codec.h"
#include "layout/names.h"
#include "read/change_stream.h"
#include "write/recovery.h"

typedef struct {
    const bson_t *command;
    const bson_t *names; /* {from, to}, as a lock stores them. */
    call_t from;
    call_t to;
    bool drops_target;
    bool only_resumes; /* It finishes a rename whose caller has died, and must not begin another. */
    const bson_t *reply; /* The server's last reply, in the arena of `from`; or NULL. */
} rename_t;

static status_t rename_physical(rename_t *rename, const char *name, const char *new_name,
                                bool drops_target)
{
    call_t *from = &rename->from;
    bson_t *command = DOC(&from->arena, "renameCollection", BCON_UTF8(call_namespace(from, name)),
                          "to", BCON_UTF8(call_namespace(&rename->to, new_name)), "dropTarget",
                          BCON_BOOL(drops_target));
    if (catalog_record(from)->lock == LOCK_RENAME) {
        return run_under_lock(from, name, "admin", command, &rename->reply);
    }
    return run_write_command_with(from, "admin", DURABILITY_CALLERS, command, &rename->reply);
}

/* Sends a rename that cannot succeed, so that the caller gets the server's own error. */
static status_t let_server_reject(rename_t *rename, const char *name, const char *new_name)
{
    return rename_physical(rename, name, new_name, false);
}

/* Starts a step on one side's collection that needs another kind of call. The step borrows the
 * side's catalog, so it acts on the record that the side has read. */
static void start_step(call_t *step, call_t *side, call_kind_t kind)
{
    call_start_nested(step, side, &side->target, kind);
    step->catalog = side->catalog;
}

static status_t drop_side(call_t *side)
{
    call_t drop;
    start_step(&drop, side, CALL_DROP);
    const bson_t *reply;
    const status_t status =
        ddl_drop(&drop, DOC(&drop.arena, "drop", BCON_UTF8(side->target.name)), &reply);
    call_finish(&drop);
    return status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND);
}

static bool is_locked(const call_t *side)
{
    return catalog_record(side)->lock != LOCK_NONE;
}

/* A lock of the first release has no names. Both sides of its rename are locked that way. */
static bool is_locked_for(const rename_t *rename, const call_t *side)
{
    const record_t *record = catalog_record(side);
    if (record->rename) {
        return is_locked(side) && bson_equal(record->rename, rename->names);
    }
    return is_locked(side) && is_locked(&rename->from) && !catalog_record(&rename->from)->rename;
}

static status_t refuse_other_rename(call_t *side)
{
    const char *from = doc_string(catalog_record(side)->rename, "from");
    const char *to = doc_string(catalog_record(side)->rename, "to");
    return status_refusal(side, APPSHARD_ERROR_REFUSED,
                          "%s is locked by a rename of %s to %s; finish that rename",
                          side->target.name, from ? from : "one name", to ? to : "another");
}

/* The lock is conditional on the record that the rename has read. So it fails if a reshard has
 * begun or another rename has ended since, and nothing may be changed before it is held. */
static status_t lock_source(rename_t *rename)
{
    call_t *from = &rename->from;
    if (!record_exists(catalog_record(from))) {
        TRY(catalog_register(from));
    }
    const bson_t *options = DOC(&from->arena, "dropTarget", BCON_BOOL(rename->drops_target),
                                "leaves_layout", BCON_BOOL(!rename->to.target.state));
    TRY(record_lock_for_rename(from, rename->names, options));
    return await_making_transactions(from, NULL, NO_TIME_LIMIT);
}

/* ---- From a layout to a plain collection ---- */

static status_t leave_layout(rename_t *rename, const collection_set_t *source)
{
    call_t *from = &rename->from;
    if (!is_locked(from)) {
        TRY(lock_source(rename));
    }
    /* The first release takes no lock to leave a layout, so its lock is another rename's. */
    if (!catalog_record(from)->rename) {
        return refuse_other_rename(from);
    }
    /* An interrupted rename may have moved the log already. */
    if (source->names.count > 0) {
        const status_t status = rename_physical(rename, source->names.items[0],
                                                rename->to.target.name, rename->drops_target);
        if (status && !status_is(status, FAILURE_OUTCOME_UNKNOWN)) {
            status_ignore(record_unlock_after_rename(from));
        }
        TRY(status);
    }
    TRY(indexes_drop_own(&rename->to, rename->to.target.name));
    TRY(record_pass_lock_to_drop(from));
    return drop_side(from);
}

/* ---- Between two names with the same layout ---- */

static status_t copy_record_to_target(rename_t *rename)
{
    call_t step;
    start_step(&step, &rename->to, CALL_RENAME_TARGET);
    const status_t status = record_copy_for_rename(&step, catalog_record(&rename->from));
    call_finish(&step);
    return status;
}

static status_t unlock_target(rename_t *rename)
{
    call_t step;
    start_step(&step, &rename->to, CALL_RENAME_TARGET);
    status_t status = catalog_refresh(&step);
    if (!status && is_locked_for(rename, &step)) {
        status = record_unlock_after_rename(&step);
    }
    if (!status) {
        status = view_sync(&step);
    }
    call_finish(&step);
    return status;
}

/* An interrupted rename may have been dropping its target, and nobody else would finish that. */
static status_t open_target(rename_t *rename)
{
    call_t *to = &rename->to;
    record_t record;
    TRY(catalog_read_record(to, &record));
    if (record.lock == LOCK_DROP && (rename->drops_target || is_locked(&rename->from))) {
        TRY(drop_side(to));
    }
    TRY(ddl_begin(to, rename->command));
    return ddl_settle_time_limit(to);
}

static status_t check_target_is_free(rename_t *rename, const collection_set_t *source)
{
    call_t *to = &rename->to;
    if (is_locked(to) && !is_locked_for(rename, to)) {
        return refuse_other_rename(to);
    }
    collection_set_t taken;
    TRY(ddl_existing(to, &taken));
    if (taken.names.count > 0 && !rename->drops_target) {
        return let_server_reject(rename, ddl_first(&rename->from, source), taken.names.items[0]);
    }
    return STATUS_OK;
}

/* Clears the target, and gives it the source's locked record. */
static status_t lock_target(rename_t *rename)
{
    call_t *to = &rename->to;
    if (catalog_is_plain(to) && !is_locked(to)) {
        TRY(catalog_register(to));
    }
    if (record_exists(catalog_record(to)) && !is_locked(to)) {
        /* This fails if another rename has taken the target since it was read. The drop alone would
         * wait for that rename, and then drop its result. */
        TRY(record_lock_for_drop(to));
        TRY(drop_side(to));
        TRY(catalog_reopen(to));
    }
    TRY(catalog_register(to));
    TRY(record_beat_lock(&rename->from));
    return copy_record_to_target(rename);
}

static status_t lock_both_sides(rename_t *rename)
{
    call_t *from = &rename->from;
    /* Intents name physical collections, and would not follow them. */
    TRY(recovery_run(from));

    TRY(lock_source(rename));
    const status_t status = lock_target(rename);
    if (status) {
        status_ignore(record_unlock_after_rename(from));
    }
    return status;
}

static status_t rename_table(rename_t *rename, const table_t *table, const strings_t *names)
{
    call_t *from = &rename->from;
    const collection_set_t existing = inventory_select(from, table, names);
    VEC_EACH (i, existing.names) {
        const char *new_name = partition_name(&from->arena, call_logical(&rename->to), table,
                                              existing.partitions.items[i]);
        TRY(rename_physical(rename, existing.names.items[i], new_name, true));
    }
    return STATUS_OK;
}

static status_t move_and_unlock(rename_t *rename)
{
    call_t *from = &rename->from;
    /* A view goes first, so that it never shows a part of the log. */
    if (catalog_record(from)->has_view) {
        TRY(drop_under_lock(from, call_logical(from)));
    }
    const layout_t *layout = catalog_layout(from);
    strings_t names = {0};
    TRY(inventory_names(from, &names));
    VEC_EACH (t, layout->tables) {
        TRY(rename_table(rename, &layout->tables.items[t], &names));
    }
    TRY(drop_leftovers(from, &names, false));
    TRY(change_stream_announce_end(from, &rename->to.target));
    TRY(unlock_target(rename));
    return record_remove(from);
}

static status_t resume_rename(rename_t *rename, const collection_set_t *source)
{
    call_t *from = &rename->from;
    if (is_locked_for(rename, &rename->to)) {
        return move_and_unlock(rename);
    }
    /* Without the target's lock, the rename had done all but its last step, or had moved nothing.
     */
    if (source->names.count == 0) {
        return record_remove(from);
    }
    if (!catalog_record(from)->rename) {
        return refuse_other_rename(from);
    }
    const status_t status = check_target_is_free(rename, source);
    if (status_is_rejection(status)) {
        status_ignore(record_unlock_after_rename(from));
    }
    TRY(status);
    TRY(lock_target(rename));
    return move_and_unlock(rename);
}

static status_t rename_within_layout(rename_t *rename)
{
    call_t *from = &rename->from;
    TRY(open_target(rename));
    /* The interrupted rename may be alive after all. If it had unlocked the target when that was
     * read, this later listing shows that it has moved everything. */
    collection_set_t source;
    TRY(ddl_existing(from, &source));
    if (is_locked(from)) {
        return resume_rename(rename, &source);
    }
    TRY(check_target_is_free(rename, &source));
    TRY(lock_both_sides(rename));
    return move_and_unlock(rename);
}

/* ---- Choosing between them ---- */

static status_t open_source(rename_t *rename, collection_set_t *source)
{
    call_t *from = &rename->from;
    TRY(ddl_begin(from, rename->command));
    TRY(ddl_settle_time_limit(from));
    TRY(await_making_transactions(from, NULL, NO_TIME_LIMIT));
    TRY(ddl_existing(from, source));
    if (catalog_is_resharding(from)) {
        return status_refusal(
            from, APPSHARD_ERROR_REFUSED,
            "%s cannot be renamed during its reshard; let that finish, or abandon it",
            from->target.name);
    }
    TRY(periods_check_none_leaving(from, "the rename"));
    strings_t names = {0};
    TRY(inventory_names(from, &names));
    const strings_t unknown = inventory_aside(from, &names, ASIDE_UNKNOWN);
    if (unknown.count > 0) {
        return status_refusal(
            from, APPSHARD_ERROR_REFUSED,
            "%s has documents set aside in %s; take them back, or drop that, before the rename",
            from->target.name, unknown.items[0]);
    }
    if (inventory_aside(from, &names, ASIDE_DOCUMENTS).count > 0 ||
        inventory_aside(from, &names, ASIDE_ROWS).count > 0) {
        return status_refusal(from, APPSHARD_ERROR_REFUSED,
                              "a purge of %s has not finished; if it was interrupted, run "
                              "\"appshard repair\" before the rename",
                              from->target.name);
    }
    return STATUS_OK;
}

static bool target_has_same_layout(rename_t *rename)
{
    const collection_state_t *target = rename->to.target.state;
    return target && !layout_difference(&rename->from.arena, catalog_layout(&rename->from),
                                        target->configured);
}

static status_t rename_collection(rename_t *rename)
{
    call_t *from = &rename->from;
    call_t *to = &rename->to;
    if (!from->target.state) {
        return status_refusal(from, APPSHARD_ERROR_REFUSED,
                              "renaming a plain collection to %s would leave its documents "
                              "unplaced; rename it without the library, then run \"appshard adopt "
                              "%s\"",
                              to->target.name, call_namespace(to, to->target.name));
    }
    collection_set_t source;
    TRY(open_source(rename, &source));
    if (rename->only_resumes && !is_locked_for(rename, from)) {
        TRY(to->target.state ? catalog_refresh(to) : STATUS_OK);
        return to->target.state && is_locked_for(rename, to) ? unlock_target(rename) : STATUS_OK;
    }
    const char *first = ddl_first(from, &source);
    const bool is_onto_itself = from->target.state == to->target.state;
    if (source.names.count == 0 && (is_onto_itself || !is_locked(from))) {
        return let_server_reject(rename, first, to->target.name);
    }
    if (is_onto_itself) {
        return let_server_reject(rename, first, first);
    }
    if (is_locked(from) && !is_locked_for(rename, from)) {
        return refuse_other_rename(from);
    }
    if (!to->target.state && !table_is_partitioned(source.table)) {
        return leave_layout(rename, &source);
    }
    if (!target_has_same_layout(rename)) {
        return status_refusal(from, APPSHARD_ERROR_REFUSED,
                              "%s can be renamed only to a name with the same layout; give %s that "
                              "layout in shard.ini, or copy the documents with $out",
                              from->target.name, to->target.name);
    }
    return rename_within_layout(rename);
}

static void start_side(call_t *side, call_t *call, const char *namespace)
{
    const char *dot = strchr(namespace, '.');
    const target_t target = target_resolve(call->target.router, call->target.client,
                                           path_root(&call->arena, namespace), dot ? dot + 1 : "");
    call_start_nested(side, call, &target, CALL_RENAME);
}

static void finish_side(call_t *side)
{
    call_finish(side);
    target_release(&side->target);
}

static status_t run(call_t *call, const bson_t *command, bool only_resumes, const bson_t **reply)
{
    rename_t rename = {.command = command,
                       .only_resumes = only_resumes,
                       .drops_target = doc_flag(command, "dropTarget")};
    start_side(&rename.from, call, doc_string(command, "renameCollection"));
    start_side(&rename.to, call, doc_string(command, "to"));
    rename.names = DOC(&call->arena, "from", BCON_UTF8(doc_string(command, "renameCollection")),
                       "to", BCON_UTF8(doc_string(command, "to")));
    const status_t status = rename_collection(&rename);
    if (rename.reply) {
        *reply = arena_copy(&call->arena, rename.reply);
    } else {
        *reply = DOC(&call->arena, "ok", BCON_DOUBLE(1));
    }
    finish_side(&rename.to);
    finish_side(&rename.from);
    return status;
}

status_t rename_run(call_t *call, const bson_t *command, const bson_t **reply)
{
    return run(call, command, false, reply);
}

status_t rename_finish(call_t *call, const record_t *silent)
{
    const char *from = doc_string(silent->rename, "from");
    const char *to = doc_string(silent->rename, "to");
    const char *dot = to ? strchr(to, '.') : NULL;
    if (!from || !dot || !silent->rename_options) {
        return STATUS_OK;
    }
    /* Only a caller whose shard.ini agrees on the new name would take the same steps. */
    const lookup_t target =
        config_lookup(&call->target.router->config, path_root(&call->arena, to), dot + 1);
    if (doc_flag(silent->rename_options, "leaves_layout") == (target.layout != NULL)) {
        return STATUS_OK;
    }
    bson_t *command = DOC(&call->arena, "renameCollection", BCON_UTF8(from), "to", BCON_UTF8(to));
    doc_append_only(command, silent->rename_options, NAMES("dropTarget"));
    const bson_t *reply;
    return run(call, command, true, &reply);
}
