#include "write/row_writer.h"

#include "catalog/catalog.h"
#include "catalog/provision.h"
#include "write/sender.h"

/* The changes to one query table. */
typedef struct {
    routed_docs_t deletes;
    routed_docs_t upserts;
    int64_t expected_inserts; /* So many of the upserts should find no row. */
} row_changes_t;

static row_changes_t plan_changes(arena_t *arena, const table_t *table,
                                  const row_sources_t *sources, row_findings_t *findings)
{
    row_changes_t changes = {0};
    VEC_EACH (i, *sources) {
        const bson_t *before = sources->items[i].dirty.before;
        const bson_t *image = sources->items[i].image;
        routed_doc_t from = {.doc_index = (uint32_t)i};
        routed_doc_t to = {.doc_index = (uint32_t)i};
        const bool had_row = before && place_stored(table, before, &from.partition, NULL);
        const bool has_row =
            image && place_stored(table, image, &to.partition, &findings->unplaceable);
        const bool leaves =
            had_row && (!has_row || partition_compare(&from.partition, &to.partition) != 0);
        if (leaves) {
            VEC_PUSH(arena, changes.deletes, from);
        }
        if (has_row) {
            VEC_PUSH(arena, changes.upserts, to);
        }
        if (has_row && (leaves || !before)) {
            changes.expected_inserts++;
        }
    }
    return changes;
}

static status_t upsert_rows(call_t *call, const destination_t *destination,
                            const row_sources_t *sources, int64_t *inserted)
{
    sender_t sender = sender_new(call, destination, SEND_UPDATES);
    bson_t *row = arena_doc(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        const row_source_t *source = &sources->items[destination->doc_indexes.items[i]];
        bson_reinit(row);
        row_append(row, &destination->table->fields, source->image);
        TRY(sender_add_replacement(&sender, row));
    }
    TRY(sender_flush(&sender));
    *inserted += sender.upserted;
    return STATUS_OK;
}

static status_t delete_by_ids(call_t *call, const destination_t *destination, const list_t *ids,
                              int64_t *deleted)
{
    sender_t sender = sender_new(call, destination, SEND_DELETES);
    TRY(sender_add_delete_many(&sender, filter_by_ids(&call->arena, ids)));
    TRY(sender_flush(&sender));
    *deleted = sender.affected;
    return STATUS_OK;
}

/* A row that a transaction finds absent may be on its way from an insert outside any transaction.
 * Writing the row and deleting it again makes that insert wait for the commit. The insert then
 * reads the log again, and finds the document changed. */
static status_t lock_absent_rows(call_t *call, destination_t *destination, const list_t *ids)
{
    TRY(provision(call, destination, 1, PROVISION_CACHED));
    sender_t sender = sender_new(call, destination, SEND_INSERTS);
    DOC_EACH (id, ids->doc) {
        TRY(sender_add(&sender, DOC(&call->arena, "_id", BCON_ITER(&id))));
    }
    TRY(sender_flush(&sender));
    int64_t deleted;
    return delete_by_ids(call, destination, ids, &deleted);
}

static status_t delete_rows(call_t *call, destination_t *destination, const row_sources_t *sources,
                            row_findings_t *findings)
{
    list_t ids = list_new(&call->arena);
    VEC_EACH (i, destination->doc_indexes) {
        list_add_value(&ids, &sources->items[destination->doc_indexes.items[i]].dirty.id);
    }
    int64_t deleted;
    TRY(delete_by_ids(call, destination, &ids, &deleted));
    if (deleted < ids.count) {
        findings->missed_row = true;
    }
    if (deleted != ids.count && call_in_transaction(call)) {
        return lock_absent_rows(call, destination, &ids);
    }
    return STATUS_OK;
}

static status_t write_table(call_t *call, const table_t *table, const row_sources_t *sources,
                            row_findings_t *findings)
{
    row_changes_t changes = plan_changes(&call->arena, table, sources, findings);
    /* A transaction can still undo the write to the log. Without one the other rows are written. */
    if (findings->unplaceable.domain != 0 && call_in_transaction(call)) {
        return status_from_error(call, &findings->unplaceable, NULL);
    }
    destinations_t old_places = {0};
    destinations_t new_places = {0};
    destinations_group(call, table, &changes.deletes, &old_places);
    destinations_group(call, table, &changes.upserts, &new_places);
    TRY(provision(call, new_places.items, new_places.count, PROVISION_CACHED));
    VEC_EACH (i, old_places) {
        TRY(delete_rows(call, &old_places.items[i], sources, findings));
    }
    int64_t inserted = 0;
    VEC_EACH (i, new_places) {
        TRY(upsert_rows(call, &new_places.items[i], sources, &inserted));
    }
    if (inserted > changes.expected_inserts) {
        findings->missed_row = true;
    }
    return STATUS_OK;
}

status_t row_writer_write(call_t *call, const row_sources_t *sources, row_findings_t *findings)
{
    const layout_t *layout = catalog_layout(call);
    for (size_t t = 1; t < layout->tables.count; t++) {
        TRY(write_table(call, &layout->tables.items[t], sources, findings));
    }
    return STATUS_OK;
}
