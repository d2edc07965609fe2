/* Writers whose every attempt and acknowledgement is written down, so that the stored documents can
 * be held against them after any fault. Safe in threads and in child processes. */
#ifndef TESTS_FAULTS_LEDGER_H
#define TESTS_FAULTS_LEDGER_H

#include <appshard.h>

enum { COUNTERS = 6, MAX_ENTRIES = 1 << 22 };

typedef enum {
    ENTRY_UNUSED,
    ENTRY_INSERTING,
    ENTRY_STORED,
    ENTRY_DELETING,
    ENTRY_DELETED
} entry_state_t;

/* Counters are never deleted, and each change of one adds 1 to `v` and gives it another `uid`.
 * Entries are inserted once, and perhaps deleted. Others are upserted and deleted without a record.
 */
typedef struct {
    _Atomic int64_t attempted[COUNTERS];
    _Atomic int64_t acknowledged[COUNTERS];
    _Atomic int32_t entries;
    _Atomic int64_t calls;
    _Atomic int64_t errors;
    _Atomic bool stop;
    _Atomic uint8_t states[MAX_ENTRIES];
} ledger_t;

/* In memory that child processes share. Stores the counters. */
ledger_t *ledger_new(appshard_collection_t *collection);
void ledger_destroy(ledger_t *ledger);

/* One write of a kind that `chance` picks. */
bool ledger_write(ledger_t *ledger, appshard_collection_t *collection, uint64_t chance,
                  bson_error_t *error);

/* Prints what is lost or applied twice, and says whether nothing is. */
bool ledger_holds(const ledger_t *ledger, appshard_collection_t *collection);

#endif
