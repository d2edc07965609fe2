/* Fuzzes the readers of the input formats that `appshard import` takes. */
#include "input/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each record must either become a document or say what its problem is. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
    if (!file) {
        return 0;
    }
    reader_t reader;
    input_record_t record;
    reader_open(&reader, file, &(reader_options_t){.date_fields = "ts, a.ts", .text_fields = "id"});
    while (reader_next(&reader, &record)) {
        if (reader_parse(&reader, &record)) {
            BSON_ASSERT(record.doc->len >= 5);
        } else {
            BSON_ASSERT(record.problem[0] != '\0');
        }
    }
    reader_close(&reader);
    fclose(file);
    return 0;
}
