/* Writes the record. Each update also gives the call the catalog of the updated record, and so may
 * fail as catalog_refresh() does. */
#ifndef APPSHARD_CATALOG_RECORD_UPDATE_H
#define APPSHARD_CATALOG_RECORD_UPDATE_H

#include "catalog/cache.h"
#include "catalog/metadata_write.h"
#include "server/retry.h"

#define DROPPED_MEANWHILE "was dropped during the call; call again"

/* A loop calls this when another process has changed the record during its last round. It fails
 * unless retry_allowed() grants another round. */
MUST_CHECK status_t record_retry_after_change(call_t *call, retry_t *retry);

/* Reads the record anew, and first stores the call's layout if no record exists. */
MUST_CHECK status_t catalog_register(call_t *call);
/* Stores a first record for the layout, with these further fields, which may be NULL. It fails with
 * SERVER_DUPLICATE_KEY if a record exists. The call's catalog stays as it is. */
MUST_CHECK status_t record_insert(call_t *call, const layout_t *layout, const schema_t *schema,
                                  const bson_t *fields);
/* The same for the call's own layout, after a check that it can be put in use. */
MUST_CHECK status_t record_create(call_t *call, const schema_t *schema);
/* Deletes the record, under the caller's write concern. The call's catalog stays as it is. */
MUST_CHECK status_t record_remove(call_t *call);
/* The same, but a record that does not match the condition stays. */
MUST_CHECK status_t record_remove_if(call_t *call, const bson_t *condition);

/* Applies the update if the record has the call's epoch and matches the condition, which may be
 * NULL. Otherwise it fails with the namespace and `refusal` as its message. */
MUST_CHECK status_t record_update_if(call_t *call, const bson_t *condition, const bson_t *update,
                                     const char *refusal);
MUST_CHECK status_t record_update(call_t *call, const bson_t *update);
/* Applies the update if the record has no lock, no reshard and no leaving period, and still has the
 * call's tables. A rename and a reshard both begin so, and therefore exclude each other and a
 * purge. */
MUST_CHECK status_t record_update_if_idle(call_t *call, const bson_t *update);

/* Replaces the digests with an array of them, unless the record has changed since `made_under`.
 * `ends_change` says that every collection now has that record's schema. */
MUST_CHECK status_t record_set_digests(call_t *call, const record_t *made_under,
                                       const bson_t *digests, bool ends_change);
/* Replaces the schema, and sets the further fields, which may be NULL. If the record has changed
 * since the call read it, this reads it anew and fails with FAILURE_OVERTAKEN. */
MUST_CHECK status_t record_set_schema(call_t *call, const schema_t *schema, const bson_t *fields);
/* It is refused if the record is locked or has a reshard. */
MUST_CHECK status_t record_set_view(call_t *call, bool has_view);
MUST_CHECK status_t record_count_miss(call_t *call);
MUST_CHECK status_t record_turn_on_cluster_placement(call_t *call);

/* If a switch or a rename holds the lock, this fails with FAILURE_LAYOUT_CHANGED, so the drop
 * starts again. */
MUST_CHECK status_t record_lock_for_drop(call_t *call);
/* Raises the heartbeat of the call's drop or rename. It is refused once that has been finished. */
MUST_CHECK status_t record_beat_lock(call_t *call);
/* Locks an idle record as the source of a rename. `names` is {from, to}, with both namespaces. */
MUST_CHECK status_t record_lock_for_rename(call_t *call, const bson_t *names,
                                           const bson_t *options);
/* Makes the record a copy of the locked `source`. It must be idle, or locked for the same rename.
 * The call must be a CALL_RENAME_TARGET. */
MUST_CHECK status_t record_copy_for_rename(call_t *call, const record_t *source);
/* Turns the call's own lock for a rename into that of a drop. */
MUST_CHECK status_t record_pass_lock_to_drop(call_t *call);
MUST_CHECK status_t record_unlock_after_rename(call_t *call);

#endif
