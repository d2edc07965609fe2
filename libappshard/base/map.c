/* A hash table with a linked list of entries in each slot. */
#include "base/map.h"

#include <bson/bson.h>
#include <xxhash.h>

enum { MIN_CHAINS = 16, GROWTH_FACTOR = 4 };

struct map_entry {
    struct map_entry *next;
    void *value;
    char key[];
};

/* Returns the pointer that leads to the key's entry, or the NULL pointer at the end of its
 * chain. */
static struct map_entry **find_link(const map_t *map, const char *key)
{
    struct map_entry **link = &map->chains[XXH3_64bits(key, strlen(key)) % map->chain_count];
    while (*link && strcmp((*link)->key, key) != 0) {
        link = &(*link)->next;
    }
    return link;
}

static void grow(map_t *map)
{
    map_t grown = {.chain_count = map->chain_count ? map->chain_count * GROWTH_FACTOR : MIN_CHAINS,
                   .count = map->count};
    grown.chains = bson_malloc0(grown.chain_count * sizeof(struct map_entry *));
    for (size_t i = 0; i < map->chain_count; i++) {
        while (map->chains[i]) {
            struct map_entry *entry = map->chains[i];
            map->chains[i] = entry->next;
            entry->next = NULL;
            *find_link(&grown, entry->key) = entry;
        }
    }
    bson_free(map->chains);
    *map = grown;
}

void *map_get(const map_t *map, const char *key)
{
    if (map->count == 0) {
        return NULL;
    }
    const struct map_entry *entry = *find_link(map, key);
    return entry ? entry->value : NULL;
}

void map_put(map_t *map, const char *key, void *value)
{
    if (map->count >= map->chain_count) {
        grow(map);
    }
    const size_t size = strlen(key) + 1;
    struct map_entry *entry = bson_malloc0(sizeof *entry + size);
    memcpy(entry->key, key, size);
    entry->value = value;
    *find_link(map, key) = entry;
    map->count++;
}

void *map_take(map_t *map, const char *key)
{
    if (map->count == 0) {
        return NULL;
    }
    struct map_entry **link = find_link(map, key);
    struct map_entry *entry = *link;
    if (!entry) {
        return NULL;
    }
    void *value = entry->value;
    *link = entry->next;
    bson_free(entry);
    map->count--;
    return value;
}

void map_each(const map_t *map, void (*visit)(void *value, void *context), void *context)
{
    for (size_t i = 0; i < map->chain_count; i++) {
        for (const struct map_entry *entry = map->chains[i]; entry; entry = entry->next) {
            visit(entry->value, context);
        }
    }
}

void map_clear(map_t *map, void (*destroy)(void *value))
{
    for (size_t i = 0; i < map->chain_count; i++) {
        while (map->chains[i]) {
            struct map_entry *entry = map->chains[i];
            map->chains[i] = entry->next;
            if (destroy) {
                destroy(entry->value);
            }
            bson_free(entry);
        }
    }
    bson_free(map->chains);
    *map = (map_t){0};
}
