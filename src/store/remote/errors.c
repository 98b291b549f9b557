/* What a server's refusal means, and what the user can do about it. */
#include "store/remote/remote.h"

static bool reply_says(const slab_remote_call *call, const char *words)
{
    return call->reply.size && strcasestr(call->reply.data, words);
}

static slab_status missing(const slab_remote_call *call, slab_error *err)
{
    const slab_object *object = call->download.object;
    if (object && object->pinned && !object->remote.indexed)
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has been removed since it was opened",
                         call->url);
    return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such object", call->url);
}

/* Whether a 403 may mean no more than that the object is absent, rather than bad credentials. */
static bool may_hide_absence(const slab_remote_call *call)
{
    return call->download.object && call->transfer.reply.status == 403 &&
           (!*call->code || strcmp(call->code, "AccessDenied") == 0) &&
           !reply_says(call, "expired");
}

static slab_status denied(const slab_remote_call *call, slab_error *err)
{
    bool ambiguous = may_hide_absence(call);
    if (ambiguous && slab_setting_on(call->credentials->settings->forbidden_is_missing))
        return missing(call, err);
    return slab_fail(err, SLAB_ERR_DENIED, "%s: access denied (HTTP %d%s%s)%s%s", call->url,
                     call->transfer.reply.status, *call->code ? " " : "", call->code,
                     call->anonymous ? "; no credentials were sent, see storage_options" : "",
                     ambiguous ? ". Without permission to list (s3:ListBucket on S3), a missing "
                                 "object gives 403 too; if that is the case here, set the storage "
                                 "option treat_403_as_missing"
                               : "");
}

slab_status slab_remote_error(const slab_remote_call *call, slab_error *err)
{
    int status = call->transfer.reply.status;
    const char *code = call->code;
    const slab_put *condition = call->condition;
    /* A bucket that has gone must not read as a store full of unwritten chunks. */
    if (strcmp(code, "NoSuchBucket") == 0 || strcmp(code, "ContainerNotFound") == 0 ||
        (status == 404 && reply_says(call, "bucket does not exist")))
        return slab_fail(err, SLAB_ERR_STORE, "%s: the %s does not exist", call->url,
                         call->service == &slab_azure_service ? "container" : "bucket");
    if (condition && condition->if_absent &&
        (status == 412 || strcmp(code, "BlobAlreadyExists") == 0))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s already exists", call->url);
    if (condition && condition->if_match && (status == 412 || status == 404))
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has been changed by another writer", call->url);
    /* Azure hides a private container from strangers behind a 404 or a 409. */
    if (status == 401 || status == 403 || strstr(code, "Token") ||
        strcmp(code, "PublicAccessNotPermitted") == 0 ||
        (call->anonymous && strcmp(code, "ResourceNotFound") == 0))
        return denied(call, err);
    if (status == 404 && *call->method == 'D') return SLAB_OK;
    if ((status == 404 || status == 410) && call->download.object) return missing(call, err);
    return slab_fail(err, SLAB_ERR_STORE, "%s: the server answered a %s with HTTP %d%s%s",
                     call->url, call->method, status, *code ? " " : "", code);
}
