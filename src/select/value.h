/* The values in an indexer, as numbers and as text. */
#ifndef SLAB_SELECT_VALUE_H
#define SLAB_SELECT_VALUE_H

#include "base/calendar.h"
#include "select/text.h"

/* Kind NONE if `text` is empty. */
slab_value slab_value_of_text(slab_strview text);
/* Its own text, or a rendering in `room`. */
slab_strview slab_value_text(const slab_value *value, char room[64]);

/* Each is false unless the value is of that sort, or is text that spells one. */
SLAB_CHECK bool slab_value_integer(const slab_value *value, __int128 *out);
SLAB_CHECK bool slab_value_real(const slab_value *value, double *out);
/* In nanoseconds; as text, "6h" or "2 days". */
SLAB_CHECK bool slab_value_duration(const slab_value *value, __int128 *out);
/* Years in text have four digits or more. An integer is read as its digits. */
SLAB_CHECK bool slab_value_date(const slab_value *value, slab_date *out);

#endif
