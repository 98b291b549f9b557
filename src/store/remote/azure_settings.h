/* Azure's connection strings and variables. */
#ifndef SLAB_STORE_REMOTE_AZURE_SETTINGS_H
#define SLAB_STORE_REMOTE_AZURE_SETTINGS_H

#include "store/remote/settings.h"

#define SLAB_AZURE_SUFFIX "core.windows.net"
#define SLAB_AZURE_EMULATOR_ACCOUNT "devstoreaccount1"

SLAB_CHECK slab_status slab_azure_configure(slab_settings *settings, slab_arena *arena,
                                            slab_error *err);
/* Whether a query, which may be NULL, is a shared access signature. */
bool slab_azure_is_sas(const char *query);

#endif
