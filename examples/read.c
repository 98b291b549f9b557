/* Prints the mean of the last step of an array, which may be spread over many sources.
 *
 *   cc read.c $(pkg-config --cflags --libs hyperslab) -o read
 *   ./read temperature 'era5/year-*.zarr' */
#include <hyperslab.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static slab_status print_last_mean(const slab_array *array, slab_error *err)
{
    const slab_array_info *info = slab_array_describe(array);
    slab_index index[SLAB_MAX_RANK];
    size_t count = 1;
    index[0] = (slab_index){.start = -1, .step = 1, .count = 1};
    for (int axis = 1; axis < info->rank; axis++) {
        index[axis] = (slab_index){.start = 0, .step = 1, .count = info->shape[axis]};
        count *= (size_t)info->shape[axis];
    }

    double *values = calloc(count, sizeof *values);
    if (!values) {
        *err = (slab_error){SLAB_ERR_MEMORY, "out of memory"};
        return err->code;
    }
    slab_request request = SLAB_REQUEST_INIT;
    request.array = array;
    request.index = index;
    request.out = values;
    request.out_size = count * sizeof *values;
    request.decode = true; /* unpack, and turn fill values into NaN */
    request.dtype = (slab_dtype){SLAB_KIND_FLOAT, sizeof *values, ""};
    slab_status rc = slab_read(&request, 1, err);

    if (rc == SLAB_OK) {
        double sum = 0;
        size_t valid = 0;
        for (size_t i = 0; i < count; i++) {
            if (isnan(values[i])) continue;
            sum += values[i];
            valid++;
        }
        printf("%s: the mean of %zu values is %g\n", info->name, valid, sum / (double)valid);
    }
    free(values);
    return rc;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s ARRAY SOURCE...\n", argv[0]);
        return 2;
    }
    const char *const *sources = (const char *const *)argv + 2;
    slab_context_options options = SLAB_CONTEXT_OPTIONS_INIT;
    options.memory = 256000000;

    slab_error err;
    slab_context *context = NULL;
    slab_dataset *dataset = NULL;
    const slab_array *array = NULL;
    slab_status rc = slab_context_new(&options, &context, &err);
    if (rc == SLAB_OK) rc = slab_open(context, sources, (size_t)argc - 2, NULL, &dataset, &err);
    if (rc == SLAB_OK) rc = slab_dataset_find(dataset, argv[1], &array, &err);
    if (rc == SLAB_OK) rc = print_last_mean(array, &err);
    if (rc != SLAB_OK) fprintf(stderr, "%s\n", err.message);
    slab_dataset_close(dataset);
    slab_context_close(context);
    return rc != SLAB_OK;
}
