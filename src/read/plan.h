#include "manifest/chunk_key.h"
#include "read/read.h"
#define slab_array_url slab_chunk_key_prefix
#define slab_key_of slab_chunk_key_append
