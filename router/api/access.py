"""Who is asking, and whether they may."""

from starlette.requests import Request

from router.accounts import Accounts, Role, User
from router.server.refusals import RequestError


async def admit(request: Request, accounts: Accounts, key: str, role: Role) -> User:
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
    if not user.may(role):
        message = f"This needs the role {role}, and {user.name} has the role {user.role}."
        raise RequestError(message, code="forbidden", status=403)
    return user
