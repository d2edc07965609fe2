/* Fuzzes the parser of shard.ini. */
#include "config/config.h"
#include "layout/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An error must name the file. An accepted layout must be stored and read back as the same one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    config_t config = {0};
    bson_error_t error = {0};
    const bool ok = config_parse(&config, "shard.ini", data, size, &error);
    BSON_ASSERT(ok || strstr(error.message, "shard.ini"));
    for (size_t i = 0; ok && i < config.layouts.count; i++) {
        const layout_t *layout = &config.layouts.items[i];
        layout_t stored;
        BSON_ASSERT(
            tables_decode(&config.arena, tables_encode(&config.arena, layout), layout, &stored));
        BSON_ASSERT(!layout_difference(&config.arena, &stored, layout));
    }
    config_free(&config);
    return 0;
}
