"""Sign-in through an OpenID Connect provider: the code flow, with PKCE, on Authlib."""

import os
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from router.accounts.sessions import derived
from threads.errors import InputError, ServiceError, log, whereabouts

_DISCOVERY = "/.well-known/openid-configuration"
_FAULTS = (httpx2.HTTPError, AuthlibBaseError, JoseError, ValueError, RuntimeError, TypeError)


@dataclass(frozen=True)
class Identity:
    name: str
    """The account that it claims."""
    issuer: str
    subject: str


class OpenIdProvider:
    """It keeps nothing between `address` and `identity`, so any server can finish a sign-in."""

    def __init__(self, issuer: str, client_id: str, secret: str = "", claim: str = "email") -> None:
        self._issuer = issuer.removesuffix(_DISCOVERY).rstrip("/")
        self._claim = claim
        if not _is_private_line(self._issuer):
            raise InputError(
                "ROUTEDESK_OIDC_ISSUER must be an https:// address, or this machine's."
            )
        options = {"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10}
        self._client = OAuth().register(
            "provider",
            client_id=client_id,
            client_secret=secret or None,
            server_metadata_url=self._issuer + _DISCOVERY,
            client_kwargs=options,
        )

    @classmethod
    def from_environment(cls) -> Self | None:
        names = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "CLAIM")
        issuer, id, secret, claim = (os.getenv(f"ROUTEDESK_OIDC_{n}", "").strip() for n in names)
        if not (issuer or id or secret):
            return None
        if not (issuer and id):
            raise InputError(
                "OpenID Connect needs both ROUTEDESK_OIDC_ISSUER and ROUTEDESK_OIDC_CLIENT_ID."
            )
        return cls(issuer, id, secret, claim or "email")

    async def address(self, back: str, state: str, secret: str) -> str:
        """Where to send the browser. `secret` belongs to this one try, in this one browser."""
        try:
            metadata = await self._client.load_server_metadata()
            if str(metadata.get("issuer")).rstrip("/") != self._issuer:
                raise ServiceError(
                    "The sign-in provider calls itself by another address. Ask whoever runs this "
                    "server to check ROUTEDESK_OIDC_ISSUER."
                )
            made = await self._client.create_authorization_url(
                back,
                state=state,
                nonce=derived(secret, "nonce"),
                code_verifier=derived(secret, "verifier"),
            )
        except _FAULTS as error:
            raise _explained(error) from None
        return str(made["url"])

    async def identity(self, back: str, code: str, secret: str) -> Identity:
        try:
            verifier = derived(secret, "verifier")
            token = await self._client.fetch_access_token(back, code=code, code_verifier=verifier)
            if not (claims := await self._client.parse_id_token(token, derived(secret, "nonce"))):
                raise ValueError("There is no ID token.")
            if self._claim not in claims and "userinfo_endpoint" in self._client.server_metadata:
                claims = await self._client.userinfo(token={**token, "userinfo": claims})
        except _FAULTS as error:
            raise _explained(error) from None
        if not isinstance(name := claims.get(self._claim), str):
            raise InputError(f"The sign-in provider did not give your `{self._claim}`.")
        if self._claim == "email" and claims.get("email_verified") not in (True, "true"):
            raise InputError(f"The sign-in provider has not verified the address {name}.")
        return Identity(name, self._issuer, str(claims["sub"]))


def _is_private_line(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if parts.scheme == "https":
            return bool(parts.hostname)
        host = parts.hostname or ""
        return parts.scheme == "http" and (host == "localhost" or ip_address(host).is_loopback)
    except ValueError:
        return False


def _explained(error: Exception) -> ServiceError:
    """The error's own text may quote a code or a token."""
    code = getattr(error, "error", None)
    cause = code if isinstance(code, str) and code.isidentifier() else whereabouts(error)
    log.error("A sign-in by OpenID Connect failed: %s", cause)
    what = (
        "did not answer" if isinstance(error, httpx2.HTTPError) else "did not confirm who you are"
    )
    return ServiceError(f"The sign-in provider {what}. Try again; the server's log has the cause.")
