/* Keeps one secondary from applying what it has copied. */
#include "concurrent/disturbance.h"
#include "support/json.h"

static mongoc_client_t *lagging; /* NULL if no secondary could be held back. */
static int64_t reads_before;

static bool has_secondaries(const history_t *history)
{
    return history->deployment->has_secondaries && !history->target->is_behind_front;
}

static const mongoc_host_list_t *host_of(const mongoc_client_t *node)
{
    return mongoc_uri_get_hosts(mongoc_client_get_uri(node));
}

/* If another secondary copied from this one, both would lag, and no write would reach a majority.
 */
static bool may_lag(const bson_t *members, const char *host)
{
    bool is_secondary = false;
    for (size_t i = 0; item(members, i); i++) {
        const bson_t *member = item(members, i);
        const char *source = string_at(member, "syncSourceHost");
        if (source && strcmp(source, host) == 0) {
            return false;
        }
        if (strcmp(string_at(member, "name"), host) == 0) {
            is_secondary = strcmp(string_at(member, "stateStr"), "SECONDARY") == 0;
        }
    }
    return is_secondary;
}

static void set_apply_stop(const char *mode)
{
    must_run(lagging, "admin",
             json("{'configureFailPoint': 'rsSyncApplyStop', 'mode': '%s'}", mode));
}

static void begin_lag(history_t *history, uint64_t *random)
{
    const deployment_t *deployment = history->deployment;
    const bson_t *members =
        part(must_run(deployment->client, "admin", json("{'replSetGetStatus': 1}")), "members");
    const size_t first = (size_t)random_below(random, (int64_t)deployment->node_count);
    lagging = NULL;
    for (size_t i = 0; !lagging && i < deployment->node_count; i++) {
        mongoc_client_t *node = deployment->nodes[(first + i) % deployment->node_count];
        if (may_lag(members, host_of(node)->host_and_port)) {
            lagging = node;
        }
    }
    reads_before = history->lagging_reads;
    if (lagging) {
        set_apply_stop("alwaysOn");
        history->lagging_port = host_of(lagging)->port;
    }
}

static const char *last_write_of(mongoc_client_t *client)
{
    return json_text(part(must_run(client, "admin", json("{'hello': 1}")), "lastWrite.opTime"));
}

static bool end_lag(history_t *history)
{
    if (!lagging) {
        return false;
    }
    history->lagging_port = 0;
    const char *applied = last_write_of(lagging);
    const bool was_behind = strcmp(applied, last_write_of(history->deployment->client)) != 0;
    set_apply_stop("off");
    return was_behind && history->lagging_reads > reads_before;
}

const disturbance_t LAGGING_SECONDARY = {"lags", has_secondaries, begin_lag, NULL, end_lag};
