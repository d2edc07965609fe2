#include "catalog/conform.h"

#include "catalog/metadata_write.h"
#include "plan/ttl.h"
#include "plan/unique.h"

/* ---- What a collection must have ---- */

bool conform_defers_indexes(const table_t *table)
{
    return table->state == TABLE_BUILDING && table_is_log(table) &&
           table_collections_per_period(table) == 1;
}

schema_t conform_definition(call_t *call, const table_t *table, const bson_t *building)
{
    arena_t *arena = &call->arena;
    const record_t *record = catalog_record(call);
    const bool is_in_use = table->state != TABLE_BUILDING;
    schema_t callers = catalog_is_plain(call) && is_in_use ? (schema_t){0} : record->schema;
    const bson_t *left_out = indexes_except(arena, record->building, is_in_use ? building : NULL);
    callers.indexes = indexes_except(arena, callers.indexes, left_out);
    const bool defers = record->reshard.phase == RESHARD_COPYING && conform_defers_indexes(table);
    list_t indexes = list_new(arena);
    DOC_EACH (element, schema_indexes(arena, catalog_layout_of(call, table), table, callers)) {
        const bson_t *index = iter_doc(arena, &element);
        if (index_namesake(arena, record->building, index)) {
            index = doc_except(arena, index, NAMES("expireAfterSeconds"));
        }
        if (!defers || index_is_unique(index)) {
            list_add(&indexes, index);
        }
    }
    return (schema_t){indexes.doc, schema_options(arena, table, callers.options)};
}

/* ---- What differs ---- */

/* Other clients may change a log that has the logical name. The next change of the schema takes
 * that into the record, and until then it stands. */
static bool is_open_to_others(const call_t *call, const table_t *table)
{
    return table_has_logical_name(table) && !catalog_record(call)->is_changing;
}

/* Judges an index that the definition lacks. */
static bool is_surplus(call_t *call, const table_t *table, const conform_t *conform,
                       const bson_t *index)
{
    arena_t *arena = &call->arena;
    const record_t *record = catalog_record(call);
    if (table->state != TABLE_BUILDING && index_namesake(arena, record->building, index)) {
        return false;
    }
    if (index_is_own(index)) {
        return !conform->serves_write && (record->own_indexes || conform->judges_own) &&
               index_is_own_and_droppable(index);
    }
    if (conform->earlier && index_namesake(arena, conform->earlier->schema.indexes, index)) {
        return !table_is_log(table) || !index_namesake(arena, record->schema.indexes, index);
    }
    if (conform->serves_write || !index_is_callers(index) || is_open_to_others(call, table)) {
        return false;
    }
    /* An index that was made by hand on a query table does no harm, unless it changes the rows. */
    return table_is_log(table) || index_is_unique(index) || index_has_ttl(index);
}

static bool has_same_settings(const bson_t *left, const bson_t *right)
{
    return doc_flag(left, "hidden") == doc_flag(right, "hidden") &&
           index_has_ttl(left) == index_has_ttl(right) &&
           doc_int(left, "expireAfterSeconds") == doc_int(right, "expireAfterSeconds");
}

static const bson_t *with_same_key(arena_t *arena, const bson_t *indexes, const bson_t *index)
{
    bson_iter_t key;
    return doc_find(index, "key", &key) ? index_find(arena, indexes, &key) : NULL;
}

static index_difference_t difference_of(call_t *call, const table_t *table,
                                        const conform_t *conform, const bson_t *wanted,
                                        const bson_t *listed)
{
    arena_t *arena = &call->arena;
    list_t missing = list_new(arena);
    list_t changed = list_new(arena);
    list_t surplus = list_new(arena);
    DOC_EACH (element, indexes_except(arena, listed, wanted)) {
        if (is_surplus(call, table, conform, iter_doc(arena, &element))) {
            list_add_iter(&surplus, &element);
        }
    }
    const bson_t *kept = indexes_except(arena, listed, surplus.doc);
    DOC_EACH (element, wanted) {
        const bson_t *index = iter_doc(arena, &element);
        const bson_t *present = index_namesake(arena, listed, index);
        /* A collection that was made by hand may have one of the layout's under another name. */
        if (!present && !(index_is_own(index) && with_same_key(arena, kept, index))) {
            list_add(&missing, index);
        } else if (present && !has_same_settings(present, index) &&
                   !is_open_to_others(call, table)) {
            list_add(&changed, index);
        }
    }
    return (index_difference_t){missing.doc, changed.doc, surplus.doc};
}

status_t conform_compare(call_t *call, const destination_t *destination, const conform_t *conform,
                         index_difference_t *difference)
{
    const bson_t *listed = NULL;
    const status_t status = server_list_indexes(call, destination->name, &listed);
    const bson_t *wanted = conform_definition(call, destination->table, conform->building).indexes;
    *difference = difference_of(call, destination->table, conform, status ? NULL : wanted, listed);
    return status_tolerate_kind(status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND),
                                FAILURE_COLLECTION_LOST);
}

/* ---- Changing it ---- */

typedef struct {
    call_t *call;
    const destination_t *destination;
    const conform_t *conform;
} work_t;

/* Without the UUID, createIndexes would make a collection again that a switch or a purge has just
 * taken away. */
static status_t run(const work_t *work, const char *name, const bson_t *fields)
{
    bson_t *command = DOC(&work->call->arena, BCON_UTF8(name), BCON_UTF8(work->destination->name));
    doc_append_all(command, fields);
    destination_expect_uuid(work->destination, command);
    return metadata_write(work->call, command, NULL);
}

static status_t drop_index(const work_t *work, const bson_t *index)
{
    const bson_t *fields = DOC(&work->call->arena, "index", BCON_UTF8(doc_string(index, "name")));
    return status_tolerate(run(work, "dropIndexes", fields), SERVER_INDEX_NOT_FOUND);
}

static status_t drop_indexes(const work_t *work, const bson_t *indexes)
{
    DOC_EACH (element, indexes) {
        TRY(drop_index(work, iter_doc(&work->call->arena, &element)));
    }
    return STATUS_OK;
}

static status_t create_indexes(const work_t *work, const bson_t *indexes)
{
    bson_t *fields = DOC(&work->call->arena, "indexes", BCON_ARRAY(indexes));
    doc_append_all(fields, work->conform->build_fields);
    return bson_empty(indexes) ? STATUS_OK : run(work, "createIndexes", fields);
}

/* Where collMod cannot do it, or the user may not use it, the index is dropped to be made anew. */
static status_t change_index(const work_t *work, const bson_t *index)
{
    arena_t *arena = &work->call->arena;
    bson_t *settings = doc_only(arena, index, NAMES("name", "expireAfterSeconds"));
    BSON_APPEND_BOOL(settings, "hidden", doc_flag(index, "hidden"));
    const status_t status = run(work, "collMod", DOC(arena, "index", BCON_DOCUMENT(settings)));
    if (status_is(status, FAILURE_UNAUTHORIZED) || status_is(status, FAILURE_STATEMENT)) {
        return drop_index(work, index);
    }
    return status;
}

bool status_is_index_conflict(status_t status)
{
    return status_has_code(status, SERVER_INDEX_OPTIONS_CONFLICT) ||
           status_has_code(status, SERVER_INDEX_KEY_SPECS_CONFLICT);
}

/* One of the layout's own indexes gives way to any that has its keys. One of the program's takes
 * the place of the layout's, and of another of its name. */
static status_t create_despite_conflict(const work_t *work, const bson_t *index)
{
    call_t *call = work->call;
    arena_t *arena = &call->arena;
    const bson_t *alone = DOC(arena, "0", BCON_DOCUMENT(index));
    const status_t status = create_indexes(work, alone);
    if (!status_is_index_conflict(status) || index_is_own(index)) {
        return status_is_index_conflict(status) ? STATUS_OK : status;
    }
    const bson_t *listed;
    TRY(server_list_indexes(call, work->destination->name, &listed));
    const bson_t *own = indexes_except(arena, listed, indexes_visible(arena, listed));
    const bson_t *replaced = with_same_key(arena, own, index);
    TRY(drop_index(work, replaced ? replaced : index));
    return create_indexes(work, alone);
}

/* All indexes are asked for, even those that are listed: only the server can tell whether one is
 * the same, and it waits for one that is still being built. A surplus index goes last where it can,
 * since finds may use it until its successor is there. */
static status_t conform_indexes(const work_t *work, const bson_t *wanted,
                                const index_difference_t *difference)
{
    arena_t *arena = &work->call->arena;
    DOC_EACH (element, difference->changed) {
        TRY(change_index(work, iter_doc(arena, &element)));
    }
    const status_t status = create_indexes(work, wanted);
    if (status && !status_is_index_conflict(status)) {
        return status;
    }
    TRY(drop_indexes(work, difference->surplus));
    DOC_EACH (element, status ? wanted : NULL) {
        TRY(create_despite_conflict(work, iter_doc(arena, &element)));
    }
    return STATUS_OK;
}

static status_t conform_options(const work_t *work, const bson_t *wanted)
{
    call_t *call = work->call;
    arena_t *arena = &call->arena;
    const bson_t *entry;
    TRY(server_collection_entry(call, work->destination->name, &entry));
    const bson_t *listed = doc_child(arena, entry, "options");
    /* The server may leave an option out where it has this value. */
    const bson_t *defaults =
        DOC(arena, "validator", "{", "}", "validationLevel", "strict", "validationAction", "error",
            "changeStreamPreAndPostImages", "{", "enabled", BCON_BOOL(false), "}");
    bson_t *changes = arena_doc(arena);
    DOC_EACH (option, defaults) {
        const char *name = bson_iter_key(&option);
        const bson_t *value =
            doc_only(arena, doc_has(wanted, name) ? wanted : defaults, NAMES(name));
        if (!bson_equal(value,
                        doc_only(arena, doc_has(listed, name) ? listed : defaults, NAMES(name)))) {
            doc_append_all(changes, value);
        }
    }
    return bson_empty(changes) ? STATUS_OK : run(work, "collMod", changes);
}

/* A write can do without any other index, but a unique one would have rejected some documents. */
static status_t check_can_be_written(const work_t *work, const bson_t *missing)
{
    call_t *call = work->call;
    DOC_EACH (element, indexes_except(&call->arena, missing, catalog_record(call)->building)) {
        const bson_t *index = iter_doc(&call->arena, &element);
        if (index_is_unique(index)) {
            return status_refusal(call, APPSHARD_ERROR_LAYOUT,
                                  "%s has documents, and lacks the unique index %s; run \"appshard "
                                  "repair\"",
                                  call_namespace(call, work->destination->name),
                                  doc_string(index, "name"));
        }
    }
    return STATUS_OK;
}

static status_t conform_existing(const work_t *work)
{
    call_t *call = work->call;
    const conform_t *conform = work->conform;
    const table_t *table = work->destination->table;
    const schema_t wanted = conform_definition(call, table, conform->building);
    const bool is_first_look = conform->serves_write && !conform->earlier;
    if (is_first_look && bson_empty(wanted.indexes)) {
        return STATUS_OK;
    }
    if (table_is_log(table) && !is_first_look && !is_open_to_others(call, table)) {
        TRY(conform_options(work, wanted.options));
    }
    index_difference_t difference;
    TRY(conform_compare(call, work->destination, conform, &difference));
    bool builds = !conform->serves_write;
    if (!builds && !(bson_empty(difference.missing) && bson_empty(difference.changed))) {
        bool has_documents;
        TRY(collection_has_documents(call, work->destination->name, &has_documents));
        builds = !has_documents;
    }
    if (builds) {
        return conform_indexes(work, wanted.indexes, &difference);
    }
    TRY(drop_indexes(work, difference.surplus));
    return check_can_be_written(work, difference.missing);
}

status_t conform_collection(call_t *call, const destination_t *destination,
                            const conform_t *conform)
{
    const status_t status = conform_existing(&(work_t){call, destination, conform});
    return status_tolerate_kind(status_tolerate(status, SERVER_NAMESPACE_NOT_FOUND),
                                FAILURE_COLLECTION_LOST);
}
