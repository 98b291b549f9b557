"""Sign-ins through the cloud providers' own libraries, for `Context(credentials=...)`.

A callback takes "s3", "gs" or "az" and returns storage options, with "expires" in seconds since
1970 if they expire; an empty dict means that it has none for that service. The adapters here
pickle without what they have fetched, so each process signs in for itself.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from datetime import UTC
from importlib import import_module
from typing import Any

__all__ = ["AzureIdentity", "Botocore", "Chain", "GoogleAuth"]


class _Adapter:
    _service: str

    def __init__(self, source: Any) -> None:
        self._source = source
        self._signed_in: tuple[int, Any] | None = None

    def __call__(self, service: str) -> dict[str, Any]:
        if service != self._service:
            return {}
        # A forked child must not share the connections of its parent's client.
        if self._signed_in is None or self._signed_in[0] != os.getpid():
            self._signed_in = os.getpid(), self._sign_in()
        return self._options(self._signed_in[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source,)

    def _sign_in(self) -> Any:
        raise NotImplementedError

    def _options(self, client: Any) -> dict[str, Any]:
        raise NotImplementedError


class Botocore(_Adapter):
    """AWS credentials from botocore: single sign-on, roles, containers and instances too."""

    _service = "s3"

    def __init__(self, profile: str | None = None) -> None:
        super().__init__(profile)

    def _sign_in(self) -> Any:
        session = import_module("botocore.session").Session(profile=self._source)
        found = session.get_credentials()
        if found is None:
            raise LookupError("botocore found no AWS credentials")
        return found

    def _options(self, client: Any) -> dict[str, Any]:
        keys = client.get_frozen_credentials()
        options = {"key": keys.access_key, "secret": keys.secret_key, "token": keys.token}
        if self._source is not None:
            options["profile"] = self._source  # for its region and endpoint
        if keys.token:
            # botocore keeps the time to itself, but renews what has less than ten minutes left.
            options["expires"] = time.time() + 600
        return options


class AzureIdentity(_Adapter):
    """Microsoft Entra tokens from azure-identity.

    `credential` is a credential or a function that makes one; DefaultAzureCredential if None.
    """

    _service = "az"

    def __init__(self, credential: Any = None) -> None:
        super().__init__(credential)

    def _sign_in(self) -> Any:
        if self._source is None:
            return import_module("azure.identity").DefaultAzureCredential()
        return self._source() if callable(self._source) else self._source

    def _options(self, client: Any) -> dict[str, Any]:
        token = client.get_token("https://storage.azure.com/.default")
        return {"bearer_token": token.token, "expires": token.expires_on}


class GoogleAuth(_Adapter):
    """Google access tokens from google-auth.

    `credentials` is a google-auth credentials object or a function that makes one; the application
    default credentials if None.
    """

    _service = "gs"

    def __init__(self, credentials: Any = None) -> None:
        super().__init__(credentials)

    def _sign_in(self) -> Any:
        scopes = ["https://www.googleapis.com/auth/devstorage.read_write"]
        if self._source is None:
            return import_module("google.auth").default(scopes=scopes)[0]
        given = self._source() if callable(self._source) else self._source
        return import_module("google.auth.credentials").with_scopes_if_required(given, scopes)

    def _options(self, client: Any) -> dict[str, Any]:
        if not client.valid:
            client.refresh(import_module("google.auth.transport.requests").Request())
        options = {"token": client.token}
        if client.expiry is not None:
            options["expires"] = client.expiry.replace(tzinfo=UTC).timestamp()
        return options


class Chain:
    """Asks each callback in turn, and takes the first answer that is not empty."""

    def __init__(self, *callbacks: Callable[[str], Mapping[str, Any]]) -> None:
        self._callbacks = callbacks

    def __call__(self, service: str) -> Mapping[str, Any]:
        return next(filter(None, (callback(service) for callback in self._callbacks)), {})
