#include "write/row_writer.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "read/id_index.h"
#include "write/sender.h"

typedef struct {
    const row_sources_t *sources;
    row_findings_t *findings;
    status_t first_failure; /* The first failure that did not stop the other writes. */
} row_writer_t;

/* The changes to one query table. */
typedef struct {
    routed_docs_t deletes;
    routed_docs_t upserts;
    int64_t expected_inserts; /* So many of the upserts should find no row. */
} row_changes_t;

static row_changes_t plan_changes(arena_t *arena, const table_t *table, const row_writer_t *writer)
{
    row_changes_t changes = {0};
    VEC_EACH (i, *writer->sources) {
        const row_source_t *source = &writer->sources->items[i];
        const bson_t *before = source->dirty.before;
        routed_doc_t from = {.doc_index = (uint32_t)i};
        routed_doc_t to = {.doc_index = (uint32_t)i};
        const bool had_row = before && id_is_storable(&source->dirty.id) &&
                             place_stored(table, before, &from.partition, NULL);
        const bool has_row = source->image && place_stored(table, source->image, &to.partition,
                                                           &writer->findings->unplaceable);
        const bool leaves =
            had_row && (!has_row || partition_compare(&from.partition, &to.partition) != 0);
        if (leaves) {
            VEC_PUSH(arena, changes.deletes, from);
        }
        if (has_row) {
            VEC_PUSH(arena, changes.upserts, to);
        }
        if (has_row && (leaves || source->dirty.is_new)) {
            changes.expected_inserts++;
        }
    }
    return changes;
}

bool row_writer_reaches_new_partition(const layout_t *layout, const row_source_t *source)
{
    const bson_t *before = source->dirty.before;
    for (size_t t = 1; source->image && t < layout->tables.count; t++) {
        const table_t *table = &layout->tables.items[t];
        partition_t from;
        partition_t to;
        if (place_stored(table, source->image, &to, NULL) &&
            (!before || !place_stored(table, before, &from, NULL) ||
             partition_compare(&from, &to) != 0)) {
            return true;
        }
    }
    return false;
}

/* Returns the failure if it must stop all writes. Otherwise it keeps the failure for the end. */
static status_t defer_failure(call_t *call, row_writer_t *writer, status_t failure)
{
    if (!send_may_go_on(call, failure)) {
        return failure;
    }
    if (!writer->first_failure) {
        writer->first_failure = failure;
    }
    return STATUS_OK;
}

static status_t upsert_rows(call_t *call, row_writer_t *writer, const destinations_t *destinations,
                            int64_t expected_inserts)
{
    arena_t *arena = &call->arena;
    const size_t count = writer->sources->count;
    /* A source without a row in this table has a NULL statement, which no destination names. */
    send_t send = {.kind = SEND_UPDATES,
                   .statements = {arena_alloc(arena, count * sizeof(const bson_t *)), count, count},
                   .destinations = *destinations};
    bson_t *row = arena_doc(arena);
    VEC_EACH (d, *destinations) {
        const destination_t *destination = &destinations->items[d];
        VEC_EACH (i, destination->doc_indexes) {
            const uint32_t position = destination->doc_indexes.items[i];
            bson_reinit(row);
            row_append(row, &destination->table->fields, writer->sources->items[position].image);
            send.statements.items[position] = replacement_statement(arena, row);
        }
    }
    if (call_in_transaction(call)) {
        TRY(send_statements(call, &send));
        TRY(send_rejection_for_caller(call, &send));
    } else {
        const status_t status = send_all(call, &send);
        TRY(defer_failure(call, writer, status));
    }
    VEC_EACH (i, send.statements) {
        if (send.statements.items[i] && send.receipts[i].outcome != OUTCOME_APPLIED) {
            writer->sources->items[i].has_failed = true;
        }
    }
    if (send.upserted > expected_inserts) {
        writer->findings->missed_row = true;
    }
    return STATUS_OK;
}

/* A row that a transaction finds absent may be on its way from an insert that goes log first.
 * Writing the row and deleting it again makes that insert wait for the commit. The insert then
 * reads the log again, and finds the document changed. */
static status_t lock_absent_rows(call_t *call, destination_t *destination, const list_t *ids)
{
    TRY(provision(call, destination, 1, PROVISION_CACHED));
    docs_t rows = {0};
    DOC_EACH (id, ids->doc) {
        VEC_PUSH(&call->arena, rows, DOC(&call->arena, "_id", BCON_ITER(&id)));
    }
    send_t send = send_to_one(call, SEND_INSERTS, destination, rows);
    TRY(send_all(call, &send));
    return send_delete_many(call, destination, filter_by_ids(&call->arena, ids), DURABILITY_CALLERS,
                            NULL);
}

static status_t delete_rows(call_t *call, row_writer_t *writer, destination_t *destination)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        list_add_value(&ids, &writer->sources->items[destination->doc_indexes.items[i]].dirty.id);
    }
    int64_t deleted;
    const status_t status = send_delete_many(call, destination, filter_by_ids(&call->arena, &ids),
                                             DURABILITY_CALLERS, &deleted);
    if (status) {
        VEC_EACH (i, destination->doc_indexes) {
            writer->sources->items[destination->doc_indexes.items[i]].has_failed = true;
        }
        return defer_failure(call, writer, status);
    }
    if (deleted < ids.count) {
        writer->findings->missed_row = true;
    }
    if (deleted != ids.count && call_in_transaction(call)) {
        return lock_absent_rows(call, destination, &ids);
    }
    return STATUS_OK;
}

static status_t write_table(call_t *call, row_writer_t *writer, const table_t *table)
{
    row_changes_t changes = plan_changes(&call->arena, table, writer);
    /* A transaction can still undo the write to the log. Without one the other rows are written. */
    if (writer->findings->unplaceable.domain != 0 && call_in_transaction(call)) {
        return status_from_error(call, &writer->findings->unplaceable, NULL);
    }
    destinations_t old_places = {0};
    destinations_t new_places = {0};
    destinations_group(call, table, &changes.deletes, &old_places);
    destinations_group(call, table, &changes.upserts, &new_places);
    TRY(provision(call, new_places.items, new_places.count, PROVISION_CACHED));
    VEC_EACH (i, old_places) {
        TRY(delete_rows(call, writer, &old_places.items[i]));
    }
    return upsert_rows(call, writer, &new_places, changes.expected_inserts);
}

status_t row_writer_write(call_t *call, const row_sources_t *sources, row_findings_t *findings)
{
    const layout_t *layout = catalog_layout(call);
    row_writer_t writer = {.sources = sources, .findings = findings};
    status_t status = STATUS_OK;
    for (size_t t = 1; !status && t < layout->tables.count; t++) {
        status = write_table(call, &writer, &layout->tables.items[t]);
    }
    for (size_t i = 0; status && i < sources->count; i++) {
        sources->items[i].has_failed = true;
    }
    /* A failed command may have been applied, and its count would then have shown a miss. */
    if (status || writer.first_failure) {
        findings->missed_row = true;
    }
    return status ? status : writer.first_failure;
}
