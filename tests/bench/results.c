#include "bench/results.h"

#include "bench/contender.h"
#include "support/json.h"

static bson_t measurements = BSON_INITIALIZER;
static target_t targets[64];
static size_t target_count;

double record_quietly(const char *work, const char *contender, samples_t *samples, const char *unit)
{
    const double median = samples_percentile(samples, 0.5);
    bson_t *entry = BCON_NEW("work", BCON_UTF8(work), "contender", BCON_UTF8(contender), "unit",
                             BCON_UTF8(unit), "samples", BCON_INT64((int64_t)samples->count),
                             "median", BCON_DOUBLE(median));
    if (samples->count > 1) {
        BSON_APPEND_DOUBLE(entry, "p99", samples_percentile(samples, 0.99));
    }
    push(&measurements, entry);
    bson_destroy(entry);
    samples_clear(samples);
    return median;
}

double record(const char *work, const char *contender, samples_t *samples, const char *unit)
{
    static char last_work[128];
    if (strcmp(work, last_work) != 0) {
        printf("\n%s\n", work);
        bson_strncpy(last_work, work, sizeof last_work);
    }
    const double median = samples_percentile(samples, 0.5);
    printf("  %-44s %10.*f %s", contender, median < 100 ? 3 : 0, median, unit);
    if (samples->count > 1) {
        printf("   p99 %.3f", samples_percentile(samples, 0.99));
    }
    putchar('\n');
    return record_quietly(work, contender, samples, unit);
}

double record_one(const char *work, const char *contender, double value, const char *unit)
{
    samples_t samples = {0};
    samples_add(&samples, value);
    return record(work, contender, &samples, unit);
}

void record_target(target_t target)
{
    target.work = bson_strdup(target.work);
    targets[target_count++] = target;
}

static bool reaches(const target_t *target, double bound)
{
    return target->aim < target->must ? target->ratio <= bound : target->ratio >= bound;
}

void print_targets(void)
{
    printf("\n%-74s %8s %6s %6s\n", "Ratios", "measured", "must", "aim");
    for (const target_t *target = targets; target < targets + target_count; target++) {
        printf("  %-72s %8.3f %6.2f %6.2f  %s\n", target->work, target->ratio, target->must,
               target->aim, reaches(target, target->must) ? "" : "missed");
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
        push(&ratios, entry);
        bson_destroy(entry);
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
