#include "slabs.h"

#include <string.h>

cli_selection cli_select_all(const slab_array *array, bool decode)
{
    const slab_array_info *info = slab_array_describe(array);
    cli_selection all = {.array = array,
                         .info = info,
                         .decode = decode,
                         .type = decode ? info->decoded_dtype : info->dtype};
    for (int axis = 0; axis < info->rank; axis++)
        all.index[axis] = (slab_index){.step = 1, .count = info->shape[axis]};
    return all;
}

/* Whether a word of an attribute that names coordinates or bounds is `name`. */
static bool names(const slab_array_info *info, const char *name)
{
    static const char *const links[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    size_t size = strlen(name);
    for (size_t i = 0; i < info->attrs.count; i++) {
        const slab_attr *attr = &info->attrs.items[i];
        bool link = false;
        for (size_t k = 0; k < sizeof links / sizeof *links; k++)
            link |= attr->kind == SLAB_ATTR_TEXT && strcmp(attr->name, links[k]) == 0;
        for (const char *at = link ? attr->data : ""; *at; at += strspn(at, " :")) {
            size_t word = strcspn(at, " :");
            if (word == size && memcmp(at, name, size) == 0) return true;
            at += word;
        }
    }
    return false;
}

static bool is_coordinate(const slab_dataset *dataset, const slab_array_info *info)
{
    const char *slash = strrchr(info->name, '/'), *name = slash ? slash + 1 : info->name;
    if (info->rank && strcmp(info->dims[0], name) == 0) return true;
    const slab_array *other;
    for (size_t i = 0; (other = slab_dataset_array(dataset, i)); i++)
        if (names(slab_array_describe(other), name)) return true;
    return false;
}

slab_status cli_find(cli_session *session, const char *name, const slab_array **out)
{
    const slab_dataset *dataset = session->dataset;
    if (name) return slab_dataset_find(dataset, name, out, &session->err);
    size_t count = slab_dataset_describe(dataset)->array_count, found = 0;
    for (size_t i = 0; i < count && found < 2; i++) {
        const slab_array *array = slab_dataset_array(dataset, i);
        if (count > 1 && is_coordinate(dataset, slab_array_describe(array))) continue;
        *out = array;
        found++;
    }
    if (found == 1) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT,
                    "--var must name one of the %zu variables that 'hyperslab info' lists", count);
}

slab_status cli_scan(cli_session *session, const cli_selection *selection, bool in_order,
                     slab_scan_fn visit, void *arg)
{
    slab_request request = SLAB_REQUEST_INIT;
    request.array = selection->array;
    request.index = selection->index;
    request.decode = selection->decode;
    return slab_scan(&request, in_order, visit, arg, &session->err);
}
