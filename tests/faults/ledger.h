/* Writers whose every attempt and acknowledgement is written down, so that the stored documents can
 * be checked against them after any fault. Safe in threads and in child processes. */
#ifndef TESTS_FAULTS_LEDGER_H
#define TESTS_FAULTS_LEDGER_H

#include <appshard.h>

enum { COUNTERS = 6, MAX_ENTRIES = 1 << 22 };

/* A write that fails may have been applied, so its entry stays INSERTING or DELETING. */
typedef enum {
    ENTRY_UNUSED,
    ENTRY_INSERTING,
    ENTRY_STORED,
    ENTRY_DELETING,
    ENTRY_DELETED
} entry_state_t;

/* The writers use three kinds of document:
 * - A counter is never deleted. Each change adds 1 to its `v` and gives it another `uid`, so `v`
 *   must lie between the changes that were acknowledged and those that were attempted.
 * - An entry is inserted once, and perhaps deleted. Its state says whether it must be there.
 * - A few others are upserted and deleted without a record, and must only not be there twice. */
typedef struct {
    int file; /* A program that a child starts inherits this descriptor. */
    _Atomic int64_t attempted[COUNTERS];
    _Atomic int64_t acknowledged[COUNTERS];
    _Atomic int32_t entries;
    _Atomic int64_t calls;
    _Atomic int64_t errors;
    _Atomic bool stop;
    _Atomic uint8_t states[MAX_ENTRIES];
} ledger_t;

/* Inserts the counters, and returns a ledger in memory that child processes share. */
ledger_t *ledger_new(appshard_collection_t *collection);
ledger_t *ledger_open(int file);
void ledger_destroy(ledger_t *ledger);

/* Makes and records one write, whose kind `random_bits` picks. */
bool ledger_write(ledger_t *ledger, appshard_collection_t *collection, uint64_t random_bits,
                  bson_error_t *error);

/* Returns whether the collection fits the ledger, and prints each write that was lost or applied
 * twice. */
bool ledger_holds(const ledger_t *ledger, appshard_collection_t *collection);

#endif
