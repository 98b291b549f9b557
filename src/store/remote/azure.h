/* Azure Blob Storage. */
#ifndef SLAB_STORE_REMOTE_AZURE_H
#define SLAB_STORE_REMOTE_AZURE_H

#include "store/remote/settings.h"

#define SLAB_AZURE_SUFFIX "core.windows.net"
#define SLAB_AZURE_EMULATOR_ACCOUNT "devstoreaccount1"

SLAB_CHECK slab_status slab_azure_configure(slab_settings *settings, slab_arena *arena,
                                            slab_error *err);
/* Whether a query, which may be NULL, is a shared access signature. */
bool slab_azure_is_sas(const char *query);
/* Whether an http(s) url is one of Azure's, given Azure's settings and the url's query. */
bool slab_azure_claims(const slab_settings *settings, const char *url, const char *query);
/* What follows the account in such a url: "/container/key". */
const char *slab_azure_path(const char *url);

#endif
