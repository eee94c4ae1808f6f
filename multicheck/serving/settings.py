"""What an operator can set: the `args` of a Serve config, or `MULTICHECK_SERVE_*` for `multicheck serve`."""

import hashlib
import ipaddress
import os
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from multicheck.errors import MultiCheckError, suggest

PREFIX = "MULTICHECK_SERVE_"


def key_digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def _key_from_environment() -> str | None:
    key = os.environ.get("MULTICHECK_API_KEY", "").strip()
    return key_digest(os.fsencode(key)) if key else None


class Settings(BaseModel):
    """Ray logs these and shows them in its dashboard, so they hold the API key's hash and never the key.

    A value left as None is chosen from the size of the cluster.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    api_key_sha256: str | None = Field(default_factory=_key_from_environment, pattern="^[0-9a-f]{64}$")
    fetch_urls: bool = True
    max_pending: PositiveInt = 64
    deadline_s: PositiveFloat = 120
    batch_deadline_s: PositiveFloat = 600
    threads: PositiveInt | None = None
    model_gpus: float | None = Field(default=None, ge=0, le=1)
    max_model_replicas: PositiveInt | None = None
    max_ocr_replicas: PositiveInt | None = None
    scale_down_after_s: PositiveFloat = 120

    @classmethod
    def from_environment(cls) -> Self:
        given = {
            name.removeprefix(PREFIX).lower(): value
            for name, value in os.environ.items()
            if name.startswith(PREFIX) and value
        }
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
            given.setdefault("threads", threads)
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            reason = f"{first['msg']}." if name in cls.model_fields else f"Unknown. {suggest(name, cls.model_fields)}"
            raise MultiCheckError(reason, PREFIX + name.upper()) from error

    def check_host(self, host: str) -> None:
        """Refuse to face a network without a key."""
        if self.api_key_sha256 is None and not is_loopback(host):
            raise MultiCheckError(
                f"Other machines can reach {host or 'every interface'}, so the service needs a key. "
                "Set MULTICHECK_API_KEY, or listen on 127.0.0.1."
            )


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean this machine. No name is looked up, since an answer can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
