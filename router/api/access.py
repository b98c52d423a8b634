"""Who is asking."""

from starlette.requests import Request

from router.accounts import Accounts, Actor, User
from router.server.refusals import RequestError


async def admit(request: Request, accounts: Accounts, key: str) -> User:
    """It comes before any of a request's body is read."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    user = await accounts.bearer_async(secret.strip(), key) if scheme.lower() == "bearer" else None
    if not user:
        raise RequestError(
            "Send a token as 'Authorization: Bearer TOKEN'. While the server has no accounts, "
            "send its key.",
            code="invalid_api_key",
            status=401,
        )
    return user


def actor_of(request: Request, user: User) -> Actor:
    address = request.client.host if request.client else ""
    return Actor(user.name, "api", address, "token" if user.name else "name")
