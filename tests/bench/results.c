/* Collects the benchmark's measurements, and prints them as text and as JSON. */
#include "bench/bench.h"

static bson_t measurements = BSON_INITIALIZER;
static target_t targets[32];
static size_t target_count;

void samples_add(samples_t *samples, double value)
{
    /* The array doubles whenever the count reaches a power of two. */
    if ((samples->count & (samples->count - 1)) == 0) {
        samples->values = bson_realloc(samples->values, (2 * samples->count + 1) * sizeof value);
    }
    samples->values[samples->count++] = value;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double percentile(const samples_t *samples, double share)
{
    qsort(samples->values, samples->count, sizeof(double), compare_doubles);
    return samples->values[(size_t)((double)samples->count * share)];
}

static void push(bson_t *array, bson_t *entry)
{
    char key[16];
    bson_snprintf(key, sizeof key, "%" PRIu32, bson_count_keys(array));
    BSON_APPEND_DOCUMENT(array, key, entry);
    bson_destroy(entry);
}

double record(const char *work, const char *contender, samples_t *samples, const char *unit)
{
    static char last_work[128];
    if (strcmp(work, last_work) != 0) {
        printf("\n%s\n", work);
        bson_strncpy(last_work, work, sizeof last_work);
    }
    const double median = percentile(samples, 0.5);
    bson_t *entry = BCON_NEW("work", BCON_UTF8(work), "contender", BCON_UTF8(contender), "unit",
                             BCON_UTF8(unit), "samples", BCON_INT64((int64_t)samples->count),
                             "median", BCON_DOUBLE(median));
    printf("  %-44s %10.*f %s", contender, median < 100 ? 3 : 0, median, unit);
    if (samples->count > 1) {
        BSON_APPEND_DOUBLE(entry, "p99", percentile(samples, 0.99));
        printf("   p99 %.3f", percentile(samples, 0.99));
    }
    putchar('\n');
    push(&measurements, entry);
    bson_free(samples->values);
    *samples = (samples_t){0};
    return median;
}

double record_one(const char *work, const char *contender, double value, const char *unit)
{
    samples_t samples = {0};
    samples_add(&samples, value);
    return record(work, contender, &samples, unit);
}

void record_target(target_t target)
{
    targets[target_count++] = target;
}

static bool reaches(const target_t *target, double bound)
{
    return target->lower_is_better ? target->ratio <= bound : target->ratio >= bound;
}

void print_targets(void)
{
    printf("\n%-66s %8s %6s %6s %9s\n", "Ratios", "measured", "must", "aim", "covering");
    for (const target_t *target = targets; target < targets + target_count; target++) {
        char covering[16] = "-";
        if (target->covering_ratio > 0) {
            bson_snprintf(covering, sizeof covering, "%.2f", target->covering_ratio);
        }
        printf("  %-64s %8.3f %6.2f %6.2f %9s  %s\n", target->work, target->ratio, target->must,
               target->aim, covering, reaches(target, target->must) ? "" : "missed");
    }
}

void write_json(const char *path, int64_t clicks)
{
    bson_t ratios = BSON_INITIALIZER;
    for (const target_t *target = targets; target < targets + target_count; target++) {
        bson_t *entry =
            BCON_NEW("work", BCON_UTF8(target->work), "ratio", BCON_DOUBLE(target->ratio), "must",
                     BCON_DOUBLE(target->must), "aim", BCON_DOUBLE(target->aim), "reached",
                     BCON_BOOL(reaches(target, target->must)));
        if (target->covering_ratio > 0) {
            BSON_APPEND_DOUBLE(entry, "covering_ratio", target->covering_ratio);
        }
        push(&ratios, entry);
    }
    bson_t *all = BCON_NEW("clicks", BCON_INT64(clicks), "measurements", BCON_ARRAY(&measurements),
                           "ratios", BCON_ARRAY(&ratios));
    char *json = bson_as_relaxed_extended_json(all, NULL);
    FILE *file = fopen(path, "we");
    require(file, path, NULL);
    require(fprintf(file, "%s\n", json) > 0, path, NULL);
    require(fclose(file) == 0, path, NULL);
    printf("\nThe same as JSON: %s\n", path);
    bson_free(json);
    bson_destroy(all);
    bson_destroy(&ratios);
}
