#include "exec/catalog.h"

#include "base/clock.h"
#include "base/lock.h"
#include "exec/budget.h"
#include "exec/ground.h"
#include "exec/wire.h"
#include "layout/shape.h"

enum {
    OLDEST_WIRE_VERSION = 17 /* MongoDB 6.0 */,
    BULK_WRITE_WIRE_VERSION = 25,
    CONFIRM_SECONDS = 5,
    BUSY_SECONDS = 20,
    BUSY_POLL_MILLISECONDS = 50
};

void catalog_release(catalog_t *catalog)
{
    if (!catalog) {
        return;
    }
    lock_shared();
    const bool last = --catalog->references == 0;
    unlock_shared();
    if (last) {
        scratch_free(&catalog->scratch);
        bson_free(catalog);
    }
}

static void release_untyped(void *catalog)
{
    catalog_release(catalog);
}

static bool same_value(const bson_t *left, const bson_t *right, const char *key)
{
    scratch_t scratch = {0};
    const bool same =
        bson_equal(doc_only(&scratch, left, NAMES(key)), doc_only(&scratch, right, NAMES(key)));
    scratch_free(&scratch);
    return same;
}

bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later)
{
    return earlier == later || (same_value(earlier->record, later->record, "epoch") &&
                                same_value(earlier->record, later->record, "revision"));
}

static bool read_deployment(call_t *call, catalog_t *catalog)
{
    if (call->catalog) {
        catalog->deployment = call->catalog->deployment;
        catalog->has_bulk_write = call->catalog->has_bulk_write;
        return true;
    }
    bson_error_t error;
    mongoc_read_prefs_t *any = mongoc_read_prefs_new(MONGOC_READ_PRIMARY_PREFERRED);
    mongoc_server_description_t *server =
        mongoc_client_select_server(call->target.client, false, any, &error);
    mongoc_read_prefs_destroy(any);
    if (!server) {
        return call_fail(call, &error, NULL);
    }
    const char *type = mongoc_server_description_type(server);
    const int64_t wire_version =
        doc_int(mongoc_server_description_hello_response(server), "maxWireVersion");
    catalog->has_bulk_write = wire_version >= BULK_WRITE_WIRE_VERSION;
    catalog->deployment = name_in(type, NAMES("Mongos", "LoadBalancer")) ? DEPLOYMENT_CLUSTER
                                                                         : DEPLOYMENT_REPLICA_SET;
    if (strcmp(type, "Standalone") == 0) {
        catalog->deployment = DEPLOYMENT_STANDALONE;
    }
    mongoc_server_description_destroy(server);
    return wire_version == 0 || wire_version >= OLDEST_WIRE_VERSION ||
           CALL_FAIL(call, APPSHARD_ERROR_REFUSED,
                     "the server is older than MongoDB 6.0; upgrade it");
}

static int compare_periods(const void *left, const void *right)
{
    const int32_t a = *(const int32_t *)left;
    const int32_t b = *(const int32_t *)right;
    return (a > b) - (a < b);
}

static void decode_periods(catalog_t *catalog, period_unit_t unit)
{
    scratch_t *scratch = &catalog->scratch;
    periods_t *periods = &catalog->periods[unit];
    DOC_EACH (element, doc_child(scratch, doc_child(scratch, catalog->record, "periods"),
                                 PERIOD_WORDS[unit])) {
        const char *label = iter_string(&element);
        int32_t period;
        if (label && period_parse(unit, label, strlen(label), &period)) {
            VEC_PUSH(scratch, *periods, period);
        }
    }
    if (periods->count > 0) {
        qsort(periods->items, periods->count, sizeof *periods->items, compare_periods);
    }
}

static bool decode(call_t *call, catalog_t *catalog)
{
    scratch_t *scratch = &catalog->scratch;
    const layout_t *configured = call->target.binding->configured;
    const char *name = call_namespace(call, call_logical(call));
    const int64_t format = doc_int(catalog->record, "format");
    if (format > STORAGE_FORMAT) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s is stored in format %" PRId64
                         ", and this version knows only format %d; upgrade libappshard",
                         name, format, STORAGE_FORMAT);
    }
    if (format < 1 || !tables_decode(scratch, doc_child(scratch, catalog->record, "tables"),
                                     configured, &catalog->layout)) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "the record of %s in " LAYOUTS_COLLECTION
                         " is damaged; restore it from a backup",
                         name);
    }
    const char *difference = layouts_differ(&call->scratch, &catalog->layout, configured);
    if (difference) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s is stored under another layout than %s gives (%s); restore the file, "
                         "or run \"appshard reshard %s\" to move the data",
                         name, call->target.shard->config.path, difference, name);
    }
    catalog->indexes = doc_child(scratch, catalog->record, "indexes");
    catalog->options = doc_child(scratch, catalog->record, "options");
    decode_periods(catalog, PERIOD_HOUR);
    decode_periods(catalog, PERIOD_DAY);
    return true;
}

/* The absence of a record is never shared, for any process may end it at any moment. */
static void share(binding_t *binding, catalog_t *catalog)
{
    lock_shared();
    catalog_t *replaced = binding->catalog;
    binding->catalog = catalog->record ? catalog : NULL;
    catalog->references += catalog->record ? 1 : 0;
    binding->checked_at = bson_get_monotonic_time();
    if (replaced && !catalog_same_revision(replaced, catalog)) {
        map_clear(&binding->provisioned, bson_free);
    }
    unlock_shared();
    catalog_release(replaced);
}

static bool install(call_t *call, const bson_t *record)
{
    binding_t *binding = call->target.binding;
    const bson_t *known = call->catalog ? call->catalog->record : NULL;
    if (record && known && bson_equal(record, known)) {
        share(binding, (catalog_t *)call->catalog);
        return true;
    }
    catalog_t *catalog = scratch_own(&call->kept, bson_malloc0(sizeof *catalog), release_untyped);
    catalog->references = 1;
    catalog->record = scratch_copy(&catalog->scratch, record);
    catalog->layout = *binding->configured;
    if (!read_deployment(call, catalog) || (record && !decode(call, catalog))) {
        binding_forget(binding);
        return false;
    }
    share(binding, catalog);
    call->catalog = catalog;
    return true;
}

static bool read_record(call_t *call, const bson_t **record)
{
    scratch_t *scratch = &call->scratch;
    const bson_t *reply;
    if (!wire_own_read(call, call->target.database,
                       DOC(scratch, "find", LAYOUTS_COLLECTION, "filter", "{", "_id",
                           BCON_UTF8(call_logical(call)), "}", "singleBatch", BCON_BOOL(true),
                           "readConcern", "{", "level", "local", "}"),
                       &reply)) {
        return false;
    }
    *record = doc_child(scratch, reply, "cursor.firstBatch.0");
    return true;
}

/* A drop or a rename takes many steps. It marks the record, and others wait for it to end. */
static bool read_settled_record(call_t *call, const char *own_state, const bson_t **record)
{
    const int64_t deadline = clock_after_seconds(BUSY_SECONDS);
    while (read_record(call, record)) {
        const char *state = doc_string(*record, "busy");
        if (!state || (own_state && strcmp(state, own_state) == 0)) {
            return true;
        }
        if (clock_passed(deadline)) {
            return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                             "a %s of %s has not finished; if it was interrupted, call it again",
                             state, call_namespace(call, call_logical(call)));
        }
        clock_sleep_milliseconds(BUSY_POLL_MILLISECONDS);
    }
    return false;
}

static bool load(call_t *call, const char *own_state, ground_t *ground)
{
    const bson_t *record;
    if (!call_check_config(call) || !read_settled_record(call, own_state, &record)) {
        return false;
    }
    if (!record && !ground_survey(call, ground)) {
        /* Another process may have registered the layout and written under it meanwhile. */
        const failure_t failure = call_take_failure(call);
        if (failure.error.domain != APPSHARD_ERROR_DOMAIN ||
            !read_settled_record(call, own_state, &record) || !record) {
            return call_restore_failure(call, failure);
        }
        bson_destroy(failure.reply);
    }
    return install(call, record);
}

bool catalog_refresh_even_if(call_t *call, const char *state)
{
    const scratch_t mark = call->scratch;
    ground_t ground;
    const bool ok = load(call, state, &ground);
    scratch_rewind(&call->scratch, &mark);
    return ok;
}

bool catalog_refresh(call_t *call)
{
    return catalog_refresh_even_if(call, NULL);
}

bool catalog_open(call_t *call)
{
    if (call->catalog) {
        return true;
    }
    lock_shared();
    catalog_t *catalog = call->target.binding->catalog;
    if (catalog) {
        catalog->references++;
    }
    unlock_shared();
    if (!catalog) {
        return catalog_refresh(call);
    }
    call->catalog = scratch_own(&call->kept, catalog, release_untyped);
    return !doc_has(catalog->record, "busy") || catalog_refresh(call);
}

static const bson_t *new_record(call_t *call, const ground_t *ground)
{
    bson_oid_t epoch;
    bson_oid_init(&epoch, NULL);
    return DOC(&call->scratch, "_id", BCON_UTF8(call_logical(call)), "format",
               BCON_INT32(STORAGE_FORMAT), "epoch", BCON_OID(&epoch), "revision", BCON_INT64(1),
               "tables",
               BCON_ARRAY(tables_encode(&call->scratch, call->target.binding->configured)),
               "indexes", BCON_ARRAY(ground->indexes), "options", BCON_DOCUMENT(ground->options),
               "periods", "{", "}");
}

bool catalog_register(call_t *call)
{
    for (;;) {
        ground_t ground = {0};
        if (!load(call, NULL, &ground)) {
            return false;
        }
        if (call->catalog->record) {
            return true;
        }
        const bson_t *reply;
        if (!budget_check_layout(call) ||
            !wire_own_write(call,
                            DOC(&call->scratch, "insert", LAYOUTS_COLLECTION, "documents", "[",
                                BCON_DOCUMENT(new_record(call, &ground)), "]"),
                            &reply) ||
            !(wire_check_write_errors(call, reply, NULL) ||
              call_tolerate(call, SERVER_DUPLICATE_KEY))) {
            call->failure.of_statement = false;
            return false;
        }
    }
}

static const bson_t *own_record_filter(call_t *call)
{
    return doc_only(&call->scratch, call->catalog->record, NAMES("_id", "epoch"));
}

bool catalog_update(call_t *call, const bson_t *update)
{
    const bson_t *reply;
    if (!wire_own_write(call,
                        DOC(&call->scratch, "findAndModify", LAYOUTS_COLLECTION, "query",
                            BCON_DOCUMENT(own_record_filter(call)), "update", BCON_DOCUMENT(update),
                            "new", BCON_BOOL(true)),
                        &reply)) {
        return false;
    }
    const bson_t *record = doc_child(&call->scratch, reply, "value");
    if (!record) {
        binding_forget(call->target.binding);
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT, "%s was dropped during the call; call again",
                         call_namespace(call, call_logical(call)));
    }
    return install(call, record);
}

bool catalog_remove(call_t *call)
{
    const bool ok =
        wire_write(call,
                   DOC(&call->scratch, "findAndModify", LAYOUTS_COLLECTION, "query",
                       BCON_DOCUMENT(own_record_filter(call)), "remove", BCON_BOOL(true)),
                   NULL);
    binding_forget(call->target.binding);
    return ok;
}

bool catalog_confirm(call_t *call)
{
    lock_shared();
    const int64_t checked_at = call->target.binding->checked_at;
    unlock_shared();
    return !clock_passed(checked_at + CONFIRM_SECONDS * MICROSECONDS_PER_SECOND) ||
           catalog_refresh(call);
}

bool catalog_check_not_dropped(call_t *call)
{
    const bson_t *record;
    if (!call->catalog->record) {
        return true;
    }
    if (!read_record(call, &record)) {
        return false;
    }
    if (!same_value(record, call->catalog->record, "epoch") || doc_has(record, "busy")) {
        binding_forget(call->target.binding);
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s was dropped or renamed while the cursor was open, so its results may "
                         "be short; read again",
                         call_namespace(call, call_logical(call)));
    }
    return true;
}

subject_t catalog_subject(const call_t *call)
{
    const layout_t *layout = &call->catalog->layout;
    const char *locale = doc_string(call->catalog->options, "collation.locale");
    return (subject_t){layout, layout_table(layout, call->target.table),
                       locale && strcmp(locale, "simple") != 0};
}

const periods_t *catalog_periods(const call_t *call, const table_t *table)
{
    return &call->catalog->periods[table->period];
}
