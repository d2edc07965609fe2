/* Takes back a switch, and the building of the new tables. */
#include "admin/reshard/undo.h"

#include "admin/reshard/fence.h"
#include "admin/reshard/owned.h"
#include "admin/reshard/state.h"
#include "catalog/catalog.h"
#include "catalog/inventory.h"
#include "catalog/view.h"

status_t undo_switch(migration_t *migration)
{
    const reshard_phase_t phase = catalog_record(migration->call)->reshard.phase;
    if (phase != RESHARD_SWITCHING && phase != RESHARD_HOLDING) {
        return STATUS_OK;
    }
    /* While writes are held, readers use the renamed collections, so they must be locked out. */
    TRY(state_lock_for_switch(migration));
    TRY(fence_move_log_back(migration));
    TRY(fences_lower(migration));
    if (layout_has_view(&migration->from)) {
        TRY(view_show(migration->call, layout_log(&migration->from)));
    }
    return state_cancel_switch(migration);
}

status_t undo_build(migration_t *migration)
{
    /* The record is reset first, so that a run which resumes after a kill copies all anew. */
    TRY(state_reset_copying(migration));
    VEC_EACH (t, migration->built) {
        collection_set_t existing;
        TRY(inventory_of_table(migration->call, migration->built.items[t], &existing));
        VEC_EACH (i, existing.names) {
            TRY(owned_drop(migration, existing.names.items[i]));
        }
    }
    return STATUS_OK;
}
