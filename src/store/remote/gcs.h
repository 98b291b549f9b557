/* Google Cloud Storage, through the JSON API, which gcsfs and the emulators speak too. */
#ifndef SLAB_STORE_REMOTE_GCS_H
#define SLAB_STORE_REMOTE_GCS_H

#include "store/remote/call.h"

extern const slab_service slab_gcs_service;

#endif
