/* Makes routers. This lies above all else, because a router must know how to finish any operation
 * whose process has died. */
#include "admin/reshard/takeover.h"
#include "api/instance.h"
#include "api/preload_support.h"
#include "catalog/router.h"
#include "config/load.h"
#include "ddl/drop.h"
#include "ddl/rename.h"

/* The work is not the caller's, so it has neither the caller's session nor its time limit. */
static void mend_lock(const target_t *waiting, const record_t *record)
{
    target_t target = *waiting;
    target.name = target.logical;
    target.table = "";
    call_t call;
    if (record->lock == LOCK_DROP) {
        call_start(&call, &target, CALL_DROP, (concerns_t){0});
        status_ignore(drop_finish(&call, record));
    } else if (record->lock == LOCK_RENAME) {
        call_start(&call, &target, CALL_RENAME, (concerns_t){0});
        status_ignore(rename_finish(&call, record));
    } else {
        call_start(&call, &target, CALL_RESHARD, (concerns_t){0});
        status_ignore(record->lock == LOCK_UNKNOWN ? STATUS_OK : takeover_to_mend(&call, record));
    }
    call_finish(&call);
}

static appshard_t *router_new(void)
{
    appshard_t *router = bson_malloc0(sizeof *router);
    const char *log_level = environment_value("APPSHARD_LOG");
    router->logs_routes = log_level && strcmp(log_level, "debug") == 0;
    router->mend_lock = mend_lock;
    router->references = 1;
    return router;
}

appshard_t *appshard_new(const char *path, bson_error_t *error)
{
    if (!path) {
        path = environment_value("APPSHARD_CONFIG");
    }
    if (!path) {
        path = "shard.ini";
    }
    appshard_t *router = router_new();
    if (!config_load(&router->config, path, error)) {
        router_release(router);
        return NULL;
    }
    add_to_live_routers(router);
    return router;
}

appshard_t *appshard_new_from_text(const char *text, bson_error_t *error)
{
    if (!text) {
        text = "";
    }
    appshard_t *router = router_new();
    if (!config_parse(&router->config, "(text)", (const uint8_t *)text, strlen(text), error)) {
        router_release(router);
        return NULL;
    }
    add_to_live_routers(router);
    return router;
}

appshard_t *appshard_preload_new_failing(const bson_error_t *error)
{
    appshard_t *router = appshard_new_from_text("[collection any]\nnamespace = any.*\n", NULL);
    router->config.failure = *error;
    return router;
}
