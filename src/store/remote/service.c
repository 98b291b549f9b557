#include "store/remote/service.h"

#include "store/remote/azure.h"
#include "store/remote/credentials.h"
#include "store/remote/gcs.h"
#include "store/remote/s3.h"
#include "store/remote/web.h"
#include "store/schemes.h"

static const slab_service *const services[SLAB_SERVICE_COUNT] = {
    [SLAB_SERVICE_HTTP] = &slab_web_service,
    [SLAB_SERVICE_S3] = &slab_s3_service,
    [SLAB_SERVICE_GCS] = &slab_gcs_service,
    [SLAB_SERVICE_AZURE] = &slab_azure_service,
};

slab_status slab_service_of(const slab_io *io, const char *url, const slab_service **out,
                            slab_error *err)
{
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    *out = services[scheme->service];
    for (size_t id = 0; *out == &slab_web_service && id < SLAB_SERVICE_COUNT; id++) {
        const slab_settings *settings;
        if (!services[id]->claims) continue;
        SLAB_TRY(slab_credentials_fixed(io->stores->remote, services[id], &settings, err));
        if (services[id]->claims(settings, url, slab_remote_secret_of(io, url),
                                 slab_remote_is_allowed(io, url)))
            *out = services[id];
    }
    return SLAB_OK;
}
