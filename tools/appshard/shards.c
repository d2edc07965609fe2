/* Prints what each shard holds, and which collections are on the wrong shard. */
#include "appshard/shards.h"

#include "terminal/report.h"

enum { MAX_COLLECTIONS_SHOWN = 8 };

void print_shards(const bson_t *reply)
{
    bson_t item;
    for (size_t i = 0; report_item(reply, "shards", i, &item); i++) {
        if (i == 0) {
            printf("\n  %-28s %13s %13s\n", "shard", "documents", "query rows");
        }
        printf("  %-28s %13s %13s\n", report_text(&item, "name"),
               figure_count(report_int(&item, "documents")).text,
               figure_count(report_int(&item, "rows")).text);
    }
    for (size_t i = 0; report_item(reply, "unspread", i, &item); i++) {
        printf("%s stays on the primary shard, because %s.\n", report_text(&item, "table"),
               report_text(&item, "reason"));
    }
    report_child(reply, "out_of_place", &item);
    if (!bson_empty(&item)) {
        printf("\nOut of place, until \"appshard balance\" runs: %s.\n",
               figure_of(bson_count_keys(&item), "collection").text);
    }
    for (size_t i = 0; i < MAX_COLLECTIONS_SHOWN && report_item(reply, "out_of_place", i, &item);
         i++) {
        printf("  %s belongs on %s\n", report_text(&item, "collection"),
               report_text(&item, "belongs_on"));
    }
}
