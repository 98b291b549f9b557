/* AWS Signature Version 4 and Azure Shared Key.
 *
 * libcurl has the first, but the versions in wide use do not sort the query (curl issue 9717) or
 * send the payload's hash (8810), and none before 8.10.0 orders headers that share a prefix
 * (14370). */
#ifndef SLAB_STORE_REMOTE_SIGN_H
#define SLAB_STORE_REMOTE_SIGN_H

#include "store/http/message.h"

/* Adds x-amz-date, x-amz-content-sha256, host and authorization. A NULL `body` goes unsigned. */
SLAB_CHECK slab_status slab_sign_s3(slab_http_request *request, const slab_http_body *body,
                                    const char *key, const char *secret, const char *region,
                                    time_t now, slab_error *err);
/* Adds x-ms-date and authorization. `key` is in base64. */
SLAB_CHECK slab_status slab_sign_azure(slab_http_request *request, const char *account,
                                       const char *key, time_t now, slab_error *err);
/* The text that slab_sign_azure signs. */
void slab_azure_text_to_sign(const slab_http_request *request, const char *account, slab_buf *text);

#endif
