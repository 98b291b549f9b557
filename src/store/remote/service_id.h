/* The services that the remote store speaks to. */
#ifndef SLAB_STORE_REMOTE_SERVICE_ID_H
#define SLAB_STORE_REMOTE_SERVICE_ID_H

typedef enum slab_service_id {
    SLAB_SERVICE_HTTP,
    SLAB_SERVICE_S3,
    SLAB_SERVICE_GCS,
    SLAB_SERVICE_AZURE,
    SLAB_SERVICE_COUNT
} slab_service_id;

#endif
