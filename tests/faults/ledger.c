/* Makes random writes, records each in the ledger, and checks the collection against it. */
#include "faults/ledger.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_ENTRY_ID = 100, FIRST_OTHER_ID = 50, OTHERS = 3, INSERT_BATCH_SIZE = 12 };

static bson_t *new_document(int32_t id, uint64_t random_bits)
{
    return BCON_NEW("_id", BCON_INT32(id), "uid", BCON_INT32((int32_t)(random_bits % 1000)), "v",
                    BCON_INT32(0));
}

ledger_t *ledger_open(int file)
{
    ledger_t *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    BSON_ASSERT(ledger != MAP_FAILED);
    return ledger;
}

ledger_t *ledger_new(appshard_collection_t *collection)
{
    const int file = memfd_create("ledger", 0);
    const int sized = ftruncate(file, sizeof(ledger_t));
    BSON_ASSERT(sized == 0);
    ledger_t *ledger = ledger_open(file);
    ledger->file = file;
    for (int32_t id = 0; id < COUNTERS; id++) {
        bson_t *doc = new_document(id, (uint64_t)id);
        BSON_ASSERT(appshard_collection_insert_one(collection, doc, NULL, NULL, NULL));
        bson_destroy(doc);
    }
    return ledger;
}

void ledger_destroy(ledger_t *ledger)
{
    close(ledger->file);
    munmap(ledger, sizeof *ledger);
}

static bool increment(appshard_collection_t *collection, int32_t id, uint64_t random_bits,
                      bool upsert, bson_error_t *error)
{
    bson_t *filter = BCON_NEW("_id", BCON_INT32(id));
    bson_t *update = BCON_NEW("$inc", "{", "v", BCON_INT32(1), "}", "$set", "{", "uid",
                              BCON_INT32((int32_t)(random_bits % 1000)), "}");
    bson_t *opts = BCON_NEW("upsert", BCON_BOOL(upsert));
    const bool ok = appshard_collection_update_one(collection, filter, update, opts, NULL, error);
    bson_destroy(opts);
    bson_destroy(update);
    bson_destroy(filter);
    return ok;
}

static bool delete_id(appshard_collection_t *collection, int32_t id, bson_error_t *error)
{
    bson_t *filter = BCON_NEW("_id", BCON_INT32(id));
    const bool ok = appshard_collection_delete_one(collection, filter, NULL, NULL, error);
    bson_destroy(filter);
    return ok;
}

static bool insert_entries(ledger_t *ledger, appshard_collection_t *collection, int32_t count,
                           uint64_t random_bits, bson_error_t *error)
{
    const int32_t first = atomic_fetch_add(&ledger->entries, count);
    const bson_t *docs[INSERT_BATCH_SIZE];
    BSON_ASSERT(first + count < MAX_ENTRIES);
    for (int32_t i = 0; i < count; i++) {
        docs[i] = new_document(FIRST_ENTRY_ID + first + i, random_bits + (uint64_t)i);
        ledger->states[first + i] = ENTRY_INSERTING;
    }
    const bool ok =
        appshard_collection_insert_many(collection, docs, (size_t)count, NULL, NULL, error);
    for (int32_t i = 0; i < count; i++) {
        ledger->states[first + i] = ok ? ENTRY_STORED : ENTRY_INSERTING;
        bson_destroy((bson_t *)docs[i]);
    }
    return ok;
}

static bool delete_entry(ledger_t *ledger, appshard_collection_t *collection, uint64_t random_bits,
                         bson_error_t *error)
{
    const int32_t entry = (int32_t)(random_bits % (uint64_t)(ledger->entries + 1));
    uint8_t expected = ENTRY_STORED;
    if (!atomic_compare_exchange_strong(&ledger->states[entry], &expected, ENTRY_DELETING)) {
        return insert_entries(ledger, collection, 1, random_bits, error);
    }
    const bool ok = delete_id(collection, FIRST_ENTRY_ID + entry, error);
    ledger->states[entry] = ok ? ENTRY_DELETED : ENTRY_DELETING;
    return ok;
}

static bool write_once(ledger_t *ledger, appshard_collection_t *collection, uint64_t random_bits,
                       bson_error_t *error)
{
    const int32_t counter = (int32_t)(random_bits / 16 % COUNTERS);
    const uint64_t rest = random_bits >> 16U;
    switch (random_bits % 8) {
    case 0:
        return insert_entries(ledger, collection, rest % 4 ? 1 : INSERT_BATCH_SIZE, rest, error);
    case 1:
        return delete_entry(ledger, collection, rest, error);
    case 2:
    case 3:
        return increment(collection, FIRST_OTHER_ID + counter % OTHERS, rest, true, error);
    case 4:
        return delete_id(collection, FIRST_OTHER_ID + counter % OTHERS, error);
    default:
        ledger->attempted[counter]++;
        if (!increment(collection, counter, rest, false, error)) {
            return false;
        }
        ledger->acknowledged[counter]++;
        return true;
    }
}

bool ledger_write(ledger_t *ledger, appshard_collection_t *collection, uint64_t random_bits,
                  bson_error_t *error)
{
    const bool ok = write_once(ledger, collection, random_bits, error);
    ledger->calls++;
    ledger->errors += ok ? 0 : 1;
    return ok;
}

static int64_t number_in(const bson_t *doc, const char *key)
{
    bson_iter_t field;
    return bson_iter_init_find(&field, doc, key) ? bson_iter_as_int64(&field) : -1;
}

static bool counter_is_right(const ledger_t *ledger, int64_t id, int64_t count)
{
    const int64_t acknowledged = ledger->acknowledged[id];
    const int64_t attempted = ledger->attempted[id];
    if (count >= acknowledged && count <= attempted) {
        return true;
    }
    printf("counter %" PRId64 " is %" PRId64 " after %" PRId64 " acknowledged and %" PRId64
           " attempted changes\n",
           id, count, acknowledged, attempted);
    return false;
}

static bool copies_are_right(const ledger_t *ledger, int32_t id, int copies)
{
    const uint8_t state =
        id >= FIRST_ENTRY_ID ? ledger->states[id - FIRST_ENTRY_ID] : ENTRY_INSERTING;
    const int min_copies = state == ENTRY_STORED || id < COUNTERS ? 1 : 0;
    const int max_copies = state == ENTRY_DELETED ? 0 : 1;
    if (copies >= min_copies && copies <= max_copies) {
        return true;
    }
    printf("document %" PRId32 " in state %d is stored %d times\n", id, state, copies);
    return false;
}

bool ledger_holds(const ledger_t *ledger, appshard_collection_t *collection)
{
    enum { MAX_PRINTED_FAULTS = 50 };
    const int32_t end = FIRST_ENTRY_ID + ledger->entries;
    uint8_t *copies = bson_malloc0((size_t)end + 1);
    bson_t *filter = BCON_NEW("_id", "{", "$gte", BCON_INT32(0), "$lt", BCON_INT32(end), "}");
    appshard_cursor_t *cursor = appshard_collection_find_with_opts(collection, filter, NULL, NULL);
    int faults = 0;
    for (const bson_t *doc; appshard_cursor_next(cursor, &doc);) {
        const int64_t id = number_in(doc, "_id");
        copies[id]++;
        if (id < COUNTERS && !counter_is_right(ledger, id, number_in(doc, "v"))) {
            faults++;
        }
    }
    for (int32_t id = 0; id < end && faults < MAX_PRINTED_FAULTS; id++) {
        if (!copies_are_right(ledger, id, copies[id])) {
            faults++;
        }
    }
    const bool ok = !appshard_cursor_error(cursor, NULL) && faults == 0;
    appshard_cursor_destroy(cursor);
    bson_destroy(filter);
    bson_free(copies);
    return ok;
}
