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
    /* The length chooses the options, so that the input itself stays a file. */
    static const reader_options_t OPTIONS[] = {
        {.date_fields = "ts, a.ts", .text_fields = "id"},
        {.date_fields = "ts", .date_format = "%d/%b/%Y:%T %z", .quotes = QUOTES_STANDARD},
        {.columns = "id, a.ts, n", .quotes = QUOTES_LITERAL},
        {0},
    };
    reader_open(&reader, file, &OPTIONS[size % (sizeof OPTIONS / sizeof OPTIONS[0])]);
    while (reader_next(&reader, &record)) {
        if (reader_parse(&reader, &record)) {
            BSON_ASSERT(bson_validate(record.doc, BSON_VALIDATE_NONE, NULL));
        } else {
            BSON_ASSERT(record.problem[0] != '\0');
        }
    }
    reader_close(&reader);
    fclose(file);
    return 0;
}
