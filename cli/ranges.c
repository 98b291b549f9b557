#include "ranges.h"

#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_VALUES 10000000

static void print_step(double step, bool dated)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    size_t i = 0;
    while (i < 3 && fabs(step) < units[i].seconds) i++;
    printf(dated ? "%.6g %s" : "%.6g", dated ? step / units[i].seconds : step, units[i].name);
}

static void print_steps(const double *values, size_t count, bool dated)
{
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 1; i < count; i++) {
        least = fmin(least, values[i] - values[i - 1]);
        most = fmax(most, values[i] - values[i - 1]);
    }
    if (!(least <= most)) return;
    bool even = most - least <= 1e-3 * fabs(most);
    fputs(even ? ", step " : ", steps of ", stdout);
    print_step(even ? (values[count - 1] - values[0]) / (double)(count - 1) : least, dated);
    if (!even) fputs(" to ", stdout);
    if (!even) print_step(most, dated);
}

static void print_ends(const slab_array *array, slab_dtype type, const char *stored, size_t count,
                       bool dated, double *values)
{
    for (size_t i = 0; i < count; i++) {
        const char *element = stored + i * type.size;
        slab_datetime date = {0};
        values[i] = !dated ? (double)cli_number(type, element)
                    : slab_decode_dates(array, element, 1, &date, NULL) == SLAB_OK && date.month
                        ? date.seconds
                        : NAN;
        if (i && i + 1 < count) continue;
        fputs(i ? " to " : "        # ", stdout);
        if (dated)
            fputs(date.month ? date.text : "NaT", stdout);
        else
            cli_print_value(stdout, type, element, false);
    }
    const slab_attr *units = slab_attr_named(&slab_array_describe(array)->attrs, "units");
    if (!dated && units && units->kind == SLAB_ATTR_TEXT) {
        putchar(' ');
        cli_print_name(stdout, units->data);
    }
    print_steps(values, count, dated);
    putchar('\n');
}

void cli_print_range(const slab_array *array)
{
    const slab_array_info *info = slab_array_describe(array);
    const char *slash = strrchr(info->name, '/');
    bool dated = slab_decode_dates(array, NULL, 0, NULL, NULL) == SLAB_OK;
    bool index = info->rank == 1 && strcmp(info->dims[0], slash ? slash + 1 : info->name) == 0;
    int64_t count = info->rank ? info->shape[0] : 1;
    if (!(index || (dated && !info->rank)) || !(dated || cli_is_number(info->dtype)) || !count ||
        count > MAX_VALUES)
        return;
    slab_dtype type = dated ? info->dtype : info->decoded_dtype;
    slab_request request = {
        sizeof request,  array, NULL, calloc((size_t)count, type.size), (size_t)count * type.size,
        .decode = !dated};
    double *values = calloc((size_t)count, sizeof *values);
    if (values && request.out && slab_read(&request, 1, NULL) == SLAB_OK)
        print_ends(array, type, request.out, (size_t)count, dated, values);
    free(request.out);
    free(values);
}
