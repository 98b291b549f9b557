#include "sketch.h"

#include <stdio.h>

void sketch_json(const sketch_array *arrays, slab_buf *out)
{
    slab_buf_text(out, "{\".zgroup\": {\"zarr_format\": 2}");
    for (const sketch_array *array = arrays; array->name; array++) {
        char shape[24] = "", dims[64] = "";
        if (array->dim) {
            snprintf(shape, sizeof(shape), "%zu", array->count);
            snprintf(dims, sizeof(dims), "\"%s\"", array->dim);
        }
        slab_buf_printf(out,
                        ", \"%s/.zarray\": {\"zarr_format\": 2, \"shape\": [%s], \"chunks\": [%s], "
                        "\"dtype\": \"%s\", \"order\": \"C\", \"compressor\": null, "
                        "\"filters\": null, \"fill_value\": null}",
                        array->name, shape, shape, array->dtype);
        slab_buf_printf(out, ", \"%s/.zattrs\": {%s \"_ARRAY_DIMENSIONS\": [%s]}", array->name,
                        array->attrs, dims);
        slab_buf_printf(out, ", \"%s/0\": \"base64:", array->name);
        slab_buf_base64(out, array->values, array->count * array->item_size);
        slab_buf_text(out, "\"");
    }
    slab_buf_text(out, "}");
}

slab_dataset *sketch_open(slab_context *context, const sketch_array *arrays)
{
    slab_buf json = {0};
    slab_dataset *dataset = NULL;
    slab_error err;
    sketch_json(arrays, &json);
    if (slab_open_references(context, json.data, json.size, NULL, 0, NULL, NULL, &dataset, &err)) {
        fprintf(stderr, "%s\n", err.message);
    }
    slab_buf_release(&json);
    return dataset;
}
