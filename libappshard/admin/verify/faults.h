/* The ways in which the log and its copies can be wrong, and the tally of those that were found. */
#ifndef APPSHARD_ADMIN_VERIFY_FAULTS_H
#define APPSHARD_ADMIN_VERIFY_FAULTS_H

#include "base/doc.h"

typedef enum {
    FAULT_MISSING_ROW,
    FAULT_STALE_ROW,            /* The row differs from its document. */
    FAULT_ORPHANED_ROW,         /* The log has no document with the row's id. */
    FAULT_MISPLACED_ROW,        /* The document's row belongs in another collection, or in none. */
    FAULT_MISPLACED_DOCUMENT,   /* The document belongs in another collection of the log. */
    FAULT_UNPLACEABLE_DOCUMENT, /* The document has an array in the partition key of some table. */
    FAULT_REPEATED_ID,          /* Two collections of the log have a document with this id. */
    FAULT_KIND_COUNT,
} fault_kind_t;

/* The report's word for each kind. */
extern const char *const FAULT_WORDS[FAULT_KIND_COUNT];

typedef struct {
    fault_kind_t kind;
    bson_value_t id;
    const char *collection;     /* Where the faulty row or document is, or is missing. */
    const char *log_collection; /* Where the document is, or would be. */
} fault_t;

typedef VEC(fault_t) faults_t;

typedef struct {
    int64_t counts[FAULT_KIND_COUNT];
    list_t examples; /* The first few of each kind, as the report shows them. */
} fault_tally_t;

/* Whether the fault is a row in a collection that should not have it. */
bool fault_is_surplus_row(const fault_t *fault);

/* The arena is for temporary values. */
void fault_tally_add(arena_t *arena, fault_tally_t *tally, const fault_t *fault);
/* Returns the number of faults that only a change to the documents themselves can cure. */
int64_t fault_tally_unrepairable(const fault_tally_t *tally);

#endif
