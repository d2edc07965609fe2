#include "catalog/catalog.h"

#include "base/clock.h"
#include "base/lock.h"
#include "catalog/open_files.h"
#include "catalog/preflight.h"
#include "layout/codec.h"
#include "server/commands.h"

enum {
    OLDEST_WIRE_VERSION = 17 /* MongoDB 6.0 */,
    WIRE_VERSION_OF_8 = 25,
    OLDEST_RECORD_SECONDS = 30, /* the collection may have been made anew, with another collation */
    BUSY_SECONDS = 20,
    BUSY_POLL_MILLISECONDS = 20,
    SNAPSHOT_DOUBT_MILLISECONDS = 600000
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
        arena_free(&catalog->arena);
        bson_free(catalog);
    }
}

static void release_untyped(void *catalog)
{
    catalog_release(catalog);
}

static bool same_value(const bson_t *left, const bson_t *right, const char *key)
{
    arena_t arena = {0};
    const bool same =
        bson_equal(doc_only(&arena, left, NAMES(key)), doc_only(&arena, right, NAMES(key)));
    arena_free(&arena);
    return same;
}

bool catalog_same_revision(const catalog_t *earlier, const catalog_t *later)
{
    return earlier == later || (same_value(earlier->record, later->record, "epoch") &&
                                same_value(earlier->record, later->record, "revision"));
}

bool catalog_same_places(const catalog_t *earlier, const catalog_t *later)
{
    if (earlier == later) {
        return true;
    }
    return doc_int(earlier->record, "switches") == doc_int(later->record, "switches") &&
           (!earlier->record || !later->record ||
            same_value(earlier->record, later->record, "tables"));
}

static bool read_deployment(call_t *call, catalog_t *catalog)
{
    if (call->catalog) {
        catalog->deployment = call->catalog->deployment;
        catalog->is_8_or_later = call->catalog->is_8_or_later;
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
    catalog->is_8_or_later = wire_version >= WIRE_VERSION_OF_8;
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
    arena_t *arena = &catalog->arena;
    periods_t *periods = &catalog->periods[unit];
    DOC_EACH (element,
              doc_child(arena, doc_child(arena, catalog->record, "periods"), PERIOD_WORDS[unit])) {
        const char *label = iter_string(&element);
        int32_t period;
        if (label && period_parse(unit, label, strlen(label), &period)) {
            VEC_PUSH(arena, *periods, period);
        }
    }
    if (periods->count > 0) {
        qsort(periods->items, periods->count, sizeof *periods->items, compare_periods);
    }
}

static bool is_configured(call_t *call, const bson_t *tables)
{
    const layout_t *configured = call->target.state->configured;
    layout_t layout;
    return tables_decode(&call->arena, tables, configured, &layout) &&
           !layouts_differ(&call->arena, &layout, configured);
}

/* A process follows the stored layout from one that it replaced, or that is to replace it. */
static bool was_or_will_be_configured(call_t *call, const bson_t *record)
{
    DOC_EACH (tables, doc_child(&call->arena, record, "earlier")) {
        if (is_configured(call, iter_doc(&call->arena, &tables))) {
            return true;
        }
    }
    return is_configured(call, doc_child(&call->arena, record, "reshard.tables"));
}

static bool holds_writes(const bson_t *record)
{
    const char *phase = doc_string(record, "reshard.phase");
    return phase && strcmp(phase, "holding") == 0;
}

static bool decode(call_t *call, catalog_t *catalog)
{
    arena_t *arena = &catalog->arena;
    const layout_t *configured = call->target.state->configured;
    const char *name = call_namespace(call, call_logical(call));
    const int64_t format = doc_int(catalog->record, "format");
    if (format > STORAGE_FORMAT) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s is stored in format %" PRId64
                         ", and this version knows only format %d; upgrade libappshard",
                         name, format, STORAGE_FORMAT);
    }
    if (format < 1 || !tables_decode(arena, doc_child(arena, catalog->record, "tables"), configured,
                                     &catalog->layout)) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "the record of %s in " LAYOUTS_COLLECTION
                         " is damaged; restore it from a backup",
                         name);
    }
    const char *difference = layouts_differ(&call->arena, &catalog->layout, configured);
    catalog->fits_config = !difference || was_or_will_be_configured(call, catalog->record);
    if (!catalog->fits_config && !call->switches) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s is stored under another layout than %s gives (%s); restore the file, "
                         "or run \"appshard reshard %s\" to move the data",
                         name, call->target.router->config.path, difference, name);
    }
    catalog->resharding = doc_has(catalog->record, "reshard");
    catalog->unsettled = holds_writes(catalog->record) || doc_has(catalog->record, "busy");
    catalog->indexes = doc_child(arena, catalog->record, "indexes");
    catalog->options = doc_child(arena, catalog->record, "options");
    decode_periods(catalog, PERIOD_HOUR);
    decode_periods(catalog, PERIOD_DAY);
    return true;
}

/* The absence of a record is never shared, for any process may end it at any moment. */
static void share(collection_state_t *state, catalog_t *catalog, int64_t asked_at)
{
    lock_shared();
    catalog_t *replaced = state->catalog;
    state->catalog = catalog->fits_config ? catalog : NULL;
    catalog->references += catalog->fits_config ? 1 : 0;
    catalog->checked_at = BSON_MAX(catalog->checked_at, asked_at);
    if (replaced && !catalog_same_revision(replaced, catalog)) {
        map_clear(&state->provisioned, bson_free);
    }
    unlock_shared();
    catalog_release(replaced);
}

static bool fail_as_switched(call_t *call)
{
    (void)CALL_FAIL(call, APPSHARD_ERROR_LAYOUT, "%s was resharded during the call; call again",
                    call_namespace(call, call_logical(call)));
    call->failure.of_layout = true;
    return false;
}

static bool check_opened_table(call_t *call)
{
    return layout_table(&call->catalog->layout, call->target.table) ||
           CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                     "the stored layout of %s has no query table %s; open the collection itself",
                     call_namespace(call, call_logical(call)), call->target.table);
}

/* A run changes its record with each beat, and must not keep a catalog for each. */
static bool differs_by_progress_alone(call_t *call, const bson_t *record, const bson_t *known)
{
    arena_t *arena = &call->arena;
    const char *const *outer = NAMES("reshard", "misses");
    const char *const *inner = NAMES("beat", "copied");
    return call->switches && doc_has(record, "reshard") &&
           bson_equal(doc_except(arena, record, outer), doc_except(arena, known, outer)) &&
           bson_equal(doc_except(arena, doc_child(arena, record, "reshard"), inner),
                      doc_except(arena, doc_child(arena, known, "reshard"), inner));
}

static bool install(call_t *call, const bson_t *record, int64_t asked_at)
{
    collection_state_t *state = call->target.state;
    const catalog_t *known = call->catalog;
    if (record && known && known->record && bson_equal(record, known->record)) {
        share(state, (catalog_t *)known, asked_at);
        return true;
    }
    if (known && differs_by_progress_alone(call, record, known->record)) {
        return true;
    }
    catalog_t *catalog = bson_malloc0(sizeof *catalog);
    catalog->references = 1;
    (void)arena_own(&call->call_arena, catalog, release_untyped);
    catalog->record = arena_copy(&catalog->arena, record);
    catalog->layout = *state->configured;
    if (!read_deployment(call, catalog) || (record && !decode(call, catalog))) {
        catalog_invalidate(state);
        return false;
    }
    share(state, catalog, asked_at);
    call->catalog = catalog;
    return check_opened_table(call) &&
           (!known || call->switches || catalog_same_places(known, catalog) ||
            fail_as_switched(call));
}

bool catalog_take_up(call_t *call, const bson_t *record)
{
    return install(call, record, 0);
}

bool catalog_read_record(call_t *call, const bson_t **record)
{
    arena_t *arena = &call->arena;
    const bson_t *reply;
    if (!call_check_config(call) ||
        !run_internal_command(call, call->target.database,
                              DOC(arena, "find", LAYOUTS_COLLECTION, "filter", "{", "_id",
                                  BCON_UTF8(call_logical(call)), "}", "singleBatch",
                                  BCON_BOOL(true), "readConcern", "{", "level", "local", "}"),
                              &reply)) {
        return false;
    }
    *record = doc_child(arena, reply, "cursor.firstBatch.0");
    return true;
}

/* The job that this call must wait for, or NULL. */
static const char *job_in_the_way(const call_t *call, const bson_t *record)
{
    const char *job = call->writes && holds_writes(record) ? "reshard" : doc_string(record, "busy");
    return job && call->resumes && name_in(call->resumes, NAMES(job, "any")) ? NULL : job;
}

/* A drop, a rename or a switch takes many steps. It marks the record, and others wait for as long
 * as it shows signs of life. */
static bool read_settled_record(call_t *call, const bson_t **record, int64_t *asked_at)
{
    int64_t deadline = 0;
    for (int64_t beat = -1;; clock_sleep_milliseconds(BUSY_POLL_MILLISECONDS)) {
        const arena_t mark = call->arena;
        *asked_at = bson_get_monotonic_time();
        if (!catalog_read_record(call, record)) {
            return false;
        }
        const char *job = job_in_the_way(call, *record);
        if (!job) {
            return true;
        }
        if (call_in_transaction(call) && strcmp(job, "reshard") == 0) { /* it waits for our locks */
            return fail_as_switched(call);
        }
        if (beat != doc_int(*record, "reshard.beat")) {
            beat = doc_int(*record, "reshard.beat");
            deadline = clock_after_seconds(BUSY_SECONDS);
        }
        if (clock_passed(deadline) || strcmp(job, "adopt") == 0) {
            return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                             "\"%s\" has not finished on %s; if it was interrupted, run it again",
                             job, call_namespace(call, call_logical(call)));
        }
        arena_rewind(&call->arena, &mark);
    }
}

static bool load(call_t *call, existing_schema_t *existing_schema)
{
    const bson_t *record;
    int64_t asked_at;
    if (!read_settled_record(call, &record, &asked_at)) {
        return false;
    }
    if (!record && call->switches && call->catalog && call->catalog->record) {
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT, "%s was dropped during the call",
                         call_namespace(call, call_logical(call)));
    }
    const bool adopts = call->resumes && strcmp(call->resumes, "adopt") == 0;
    if (!record && !adopts && !preflight_check(call, existing_schema)) {
        /* Another process may have registered the layout and written under it meanwhile. */
        const failure_t failure = call_take_failure(call);
        if (failure.error.domain != APPSHARD_ERROR_DOMAIN ||
            !read_settled_record(call, &record, &asked_at) || !record) {
            return call_restore_failure(call, failure);
        }
        bson_destroy(failure.reply);
    }
    return install(call, record, asked_at);
}

bool catalog_refresh(call_t *call)
{
    const arena_t mark = call->arena;
    existing_schema_t existing_schema;
    const bool ok = load(call, &existing_schema);
    arena_rewind(&call->arena, &mark);
    return ok;
}

static const catalog_t *retain_for(call_t *call, catalog_t *const *catalog)
{
    lock_shared();
    catalog_t *retained = *catalog;
    if (retained) {
        retained->references++;
    }
    unlock_shared();
    return retained ? arena_own(&call->call_arena, retained, release_untyped) : NULL;
}

/* A transaction that began before a switch sees the new collections as they were while being built.
 */
static bool check_snapshot(call_t *call)
{
    const bson_value_t at = doc_value(call->catalog->record, "switched_at");
    if (at.value_type != BSON_TYPE_DATE_TIME ||
        clock_wall_milliseconds() - at.value.v_datetime > SNAPSHOT_DOUBT_MILLISECONDS) {
        return true;
    }
    const bson_t *reply;
    return run_read_command(call,
                            DOC(&call->arena, "find", LAYOUTS_COLLECTION, "filter",
                                BCON_DOCUMENT(doc_only(&call->arena, call->catalog->record,
                                                       NAMES("_id", "switched_at")))),
                            &reply) &&
           (doc_has(reply, "cursor.firstBatch.0") || fail_as_switched(call));
}

static bool was_checked_within(const catalog_t *catalog, int64_t seconds)
{
    lock_shared();
    const int64_t checked_at = catalog->checked_at;
    unlock_shared();
    return !clock_passed(checked_at + seconds * MICROSECONDS_PER_SECOND);
}

bool catalog_open(call_t *call)
{
    if (call->catalog) {
        return true;
    }
    const catalog_t *shared = retain_for(call, &call->target.state->catalog);
    if (shared && !shared->unsettled && was_checked_within(shared, OLDEST_RECORD_SECONDS)) {
        call->catalog = shared;
    } else if (!catalog_refresh(call)) {
        return false;
    }
    return check_opened_table(call) && (!call->in_callers_transaction || check_snapshot(call));
}

bool catalog_insert(call_t *call, const existing_schema_t *existing_schema, const bson_t *fields)
{
    arena_t *arena = &call->arena;
    bson_oid_t epoch;
    bson_oid_init(&epoch, NULL);
    bson_t *record =
        DOC(arena, "_id", BCON_UTF8(call_logical(call)), "format", BCON_INT32(STORAGE_FORMAT),
            "epoch", BCON_OID(&epoch), "revision", BCON_INT64(1));
    if (!doc_has(fields, "tables")) {
        BSON_APPEND_ARRAY(record, "tables", tables_encode(arena, call->target.state->configured));
    }
    doc_append_all(record, fields);
    BCON_APPEND(record, "indexes", BCON_ARRAY(existing_schema->indexes), "options",
                BCON_DOCUMENT(existing_schema->options), "periods", "{", "}");
    const bson_t *reply;
    const bool ok = run_internal_write(call,
                                       DOC(arena, "insert", LAYOUTS_COLLECTION, "documents", "[",
                                           BCON_DOCUMENT(record), "]"),
                                       &reply) &&
                    wire_check_write_errors(call, reply, NULL);
    call->failure.of_statement = false;
    return ok;
}

bool catalog_register(call_t *call)
{
    for (;;) {
        existing_schema_t existing_schema = {0};
        if (!load(call, &existing_schema)) {
            return false;
        }
        if (call->catalog->record) {
            return true;
        }
        if (!open_files_check_layout(call, &call->catalog->layout) ||
            !(catalog_insert(call, &existing_schema, NULL) ||
              call_tolerate(call, SERVER_DUPLICATE_KEY))) {
            return false;
        }
    }
}

static const bson_t *own_record_filter(call_t *call)
{
    return doc_only(&call->arena, call->catalog->record, NAMES("_id", "epoch"));
}

bool catalog_update_if(call_t *call, const bson_t *condition, const bson_t *update,
                       const char *refusal)
{
    const arena_t mark = call->arena;
    const int64_t asked_at = bson_get_monotonic_time();
    const bson_t *reply;
    if (!run_internal_write(
            call,
            DOC(&call->arena, "findAndModify", LAYOUTS_COLLECTION, "query",
                BCON_DOCUMENT(filter_and(&call->arena, condition, own_record_filter(call))),
                "update", BCON_DOCUMENT(update), "new", BCON_BOOL(true)),
            &reply)) {
        return false;
    }
    const bson_t *record = doc_child(&call->arena, reply, "value");
    if (!record) {
        catalog_invalidate(call->target.state);
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT, "%s %s",
                         call_namespace(call, call_logical(call)), refusal);
    }
    const bool ok = install(call, record, asked_at);
    arena_rewind(&call->arena, &mark);
    return ok;
}

bool catalog_update(call_t *call, const bson_t *update)
{
    return catalog_update_if(call, NULL, update, "was dropped during the call; call again");
}

bool catalog_remove(call_t *call)
{
    const bool ok =
        run_write_command(call,
                          DOC(&call->arena, "findAndModify", LAYOUTS_COLLECTION, "query",
                              BCON_DOCUMENT(own_record_filter(call)), "remove", BCON_BOOL(true)),
                          NULL);
    catalog_invalidate(call->target.state);
    return ok;
}

static bool confirm_own(call_t *call)
{
    const bool leased = was_checked_within(call->catalog, CATALOG_LEASE_SECONDS);
    return call->switches || (leased && !call->catalog->resharding) || catalog_refresh(call);
}

void catalog_join(call_t *outer, const call_t *inner)
{
    const joined_t joined = {arena_printf(&outer->call_arena, "%s", inner->target.name),
                             retain_for(outer, (catalog_t *const *)&inner->catalog)};
    VEC_PUSH(&outer->call_arena, outer->joined, joined);
}

bool catalog_confirm(call_t *call)
{
    bool ok = !call->catalog || confirm_own(call);
    for (size_t i = 0; ok && i < call->joined.count; i++) {
        call_t inner;
        call_start_beside(&inner, call, call->target.database, call->joined.items[i].name);
        inner.catalog = call->joined.items[i].catalog;
        ok = confirm_own(&inner) || call_restore_failure(call, call_take_failure(&inner));
        call_finish(&inner);
    }
    return ok;
}

bool catalog_check_not_dropped(call_t *call)
{
    const bson_t *record;
    if (!call->catalog->record) {
        return true;
    }
    if (!catalog_read_record(call, &record)) {
        return false;
    }
    if (record && doc_int(record, "switches") != doc_int(call->catalog->record, "switches")) {
        catalog_invalidate(call->target.state);
        return fail_as_switched(call);
    }
    if (!same_value(record, call->catalog->record, "epoch") || job_in_the_way(call, record)) {
        catalog_invalidate(call->target.state);
        return CALL_FAIL(call, APPSHARD_ERROR_LAYOUT,
                         "%s was dropped or renamed while the cursor was open, so its results may "
                         "be short; read again",
                         call_namespace(call, call_logical(call)));
    }
    return true;
}

plan_input_t catalog_plan_input(const call_t *call)
{
    const layout_t *layout = &call->catalog->layout;
    return (plan_input_t){layout, layout_table(layout, call->target.table),
                          doc_has_collation(call->catalog->options)};
}

const periods_t *catalog_periods(const call_t *call, const table_t *table)
{
    return &call->catalog->periods[table->period];
}

bool catalog_has_period(const call_t *call, const table_t *table, int32_t period)
{
    const periods_t *periods = catalog_periods(call, table);
    return table->period == PERIOD_NONE ||
           (periods->count > 0 &&
            bsearch(&period, periods->items, periods->count, sizeof period, compare_periods));
}
