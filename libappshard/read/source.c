#include "read/source.h"

#include "base/clock.h"
#include "catalog/cache.h"
#include "server/commands.h"

/* Just after a switch even a healthy secondary may lack it, so a read waits for a moment. */
enum { CATCH_UP_TIMEOUT_SECONDS = 2, CATCH_UP_POLL_MILLISECONDS = 50 };

static const mongoc_read_prefs_t *read_prefs_of(const call_t *call)
{
    if (call->concerns.read_prefs) {
        return call->concerns.read_prefs;
    }
    return mongoc_client_get_read_prefs(call->target.client);
}

/* Whether the call's read preference allows only the primary. */
static bool source_prefers_primary(const call_t *call)
{
    return mongoc_read_prefs_get_mode(read_prefs_of(call)) == MONGOC_READ_PRIMARY;
}

bool source_is_primary(const call_t *call)
{
    mongoc_server_description_t *server =
        call->server_id ? mongoc_client_get_server_description(
                              call->target.client, (uint32_t)doc_int(call->server_id, "serverId"))
                        : NULL;
    const bool is_secondary =
        server && strcmp(mongoc_server_description_type(server), "RSSecondary") == 0;
    mongoc_server_description_destroy(server);
    return !is_secondary && source_prefers_primary(call);
}

status_t source_choose_server(call_t *call)
{
    if (call->server_id || call_in_transaction(call) || source_prefers_primary(call)) {
        return STATUS_OK;
    }
    return server_select(call, read_prefs_of(call), &call->server_id);
}

/* Returns the address of the member of a replica set that the call is bound to. It is NULL behind
 * mongos, which chooses a member anew for each command. */
static const char *chosen_member(call_t *call)
{
    if (!call->server_id || catalog_deployment(call) != DEPLOYMENT_REPLICA_SET) {
        return NULL;
    }
    mongoc_server_description_t *server = mongoc_client_get_server_description(
        call->target.client, (uint32_t)doc_int(call->server_id, "serverId"));
    if (!server) {
        return NULL;
    }
    const char *address =
        arena_printf(&call->arena, "%s", mongoc_server_description_host(server)->host_and_port);
    mongoc_server_description_destroy(server);
    return address;
}

/* Under these levels a server shows what a majority has, which may be less than it has itself. */
static bool reads_committed_data(const call_t *call, const operation_t *op)
{
    const char *level = doc_string(op->opts, "readConcern.level");
    if (!level) {
        const mongoc_read_concern_t *concern = call->concerns.read_concern;
        level = mongoc_read_concern_get_level(
            concern ? concern : mongoc_client_get_read_concern(call->target.client));
    }
    return level && name_in(level, NAMES("majority", "snapshot"));
}

static bool may_precede_switch(call_t *call, const operation_t *op, const char *member)
{
    if (doc_has(op->opts, "readConcern.atClusterTime")) {
        return true;
    }
    /* A member may lag by any time, but one that has a switch keeps it. */
    if (member && !catalog_member_has_switch(call, member)) {
        return true;
    }
    /* The driver does not tell whether a session reads at a snapshot, so any session may. */
    const bool may_read_past = call->session || reads_committed_data(call, op) ||
                               (!member && !source_prefers_primary(call));
    return may_read_past && catalog_switch_is_recent(call);
}

static status_t wait_for_switch(call_t *call, const operation_t *op, bool *is_visible)
{
    /* On the primary, what a session lacks is missing from its snapshot, which never advances. */
    const bool may_catch_up = call->server_id || !call->session;
    const int64_t deadline = clock_after_seconds(CATCH_UP_TIMEOUT_SECONDS);
    for (;;) {
        TRY(catalog_switch_is_visible(call, op->opts, is_visible));
        if (*is_visible) {
            return STATUS_OK;
        }
        /* It may be the catalog that is behind, if the collection was dropped and made again. */
        TRY(catalog_refresh(call));
        if (!may_catch_up || clock_passed(deadline)) {
            return STATUS_OK;
        }
        clock_sleep_milliseconds(CATCH_UP_POLL_MILLISECONDS);
    }
}

status_t source_check_has_switch(call_t *call, const operation_t *op)
{
    /* Other calls read the primary as it is now, and catalog_open() has checked a transaction. */
    if (catalog_record(call)->switches == 0 || call->kind != CALL_READ ||
        call_in_transaction(call) || catalog_deployment(call) == DEPLOYMENT_STANDALONE) {
        return STATUS_OK;
    }
    const char *member = chosen_member(call);
    if (!may_precede_switch(call, op, member)) {
        return STATUS_OK;
    }
    bool is_visible;
    TRY(wait_for_switch(call, op, &is_visible));
    if (!is_visible) {
        return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                              "%s was resharded after the moment that this read sees; use a newer "
                              "snapshot, or a server that has caught up",
                              call_logical_namespace(call));
    }
    if (member) {
        catalog_note_member_has_switch(call, member);
    }
    return STATUS_OK;
}
