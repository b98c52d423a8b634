"""Who is signed in. It is kept in memory, so a restart signs everyone out."""

import hmac
import secrets
from dataclasses import dataclass

from threads.records import now

SESSION_SECONDS = 12 * 3600
INVITATION_SECONDS = 3600


@dataclass
class Session:
    expires_at: int
    name: str = ""
    """The name that its reviewer last gave."""


class Sessions:
    """Tokens are random, so none tells anything of the key, and only their digests are kept."""

    def __init__(self, key: str) -> None:
        self._secret = secrets.token_bytes(32)
        self._key = self._digest("key", key)
        self._sessions: dict[str, Session] = {}
        self._invitations: dict[str, int] = {}

    def is_key(self, given: str) -> bool:
        return hmac.compare_digest(self._digest("key", given.strip()), self._key)

    def invite(self) -> str:
        token = new_token()
        self._invitations[self._digest("invitation", token)] = now() + INVITATION_SECONDS
        return token

    def is_invitation(self, token: str) -> bool:
        return self._invitations.get(self._digest("invitation", token), 0) > now()

    def open(self) -> str:
        token = new_token()
        self._sessions = {d: s for d, s in self._sessions.items() if s.expires_at > now()}
        self._sessions[self._digest("session", token)] = Session(now() + SESSION_SECONDS)
        return token

    def find(self, token: str) -> Session | None:
        session = self._sessions.get(self._digest("session", token))
        return session if session and session.expires_at > now() else None

    def close(self, token: str) -> None:
        self._sessions.pop(self._digest("session", token), None)

    def csrf(self, token: str) -> str:
        """What the forms of the browser that holds this token must send back."""
        return self._digest("csrf", token)

    def is_csrf(self, token: str, given: str) -> bool:
        return hmac.compare_digest(self.csrf(token).encode(), given.encode(errors="replace"))

    def _digest(self, purpose: str, text: str) -> str:
        message = f"{purpose}:{text}".encode(errors="replace")
        return hmac.digest(self._secret, message, "sha256").hex()


def new_token() -> str:
    return secrets.token_hex(24)
