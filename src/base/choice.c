#include "base/choice.h"

#include "base/bytes.h"

#include <string.h>

slab_status slab_choose(const char *option, const char *value, const char *const *choices, int *out,
                        slab_error *err)
{
    for (*out = 0; choices[*out]; ++*out)
        if (!value || strcmp(value, choices[*out]) == 0) return SLAB_OK;
    slab_buf names = {0};
    for (int i = 0; choices[i]; i++)
        slab_buf_printf(&names, "%s'%s'", i == 0 ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    slab_error_set(err, SLAB_ERR_ARGUMENT, "%s must be %s, not '%s'", option,
                   names.failed ? "something else" : names.data, value);
    slab_buf_release(&names);
    return SLAB_ERR_ARGUMENT;
}
