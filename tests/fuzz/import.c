#include "input/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each record is a sound document or has a problem. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
    if (!file) {
        return 0;
    }
    reader_t reader;
    record_t record;
    reader_open(&reader, file, &(reader_options_t){.date_fields = "ts, a.ts", .text_fields = "id"});
    while (reader_next(&reader, &record)) {
        BSON_ASSERT(reader_parse(&reader, &record) ? record.doc->len >= 5
                                                   : record.problem[0] != '\0');
    }
    reader_close(&reader);
    fclose(file);
    return 0;
}
