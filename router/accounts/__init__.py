"""Who may do what, and who did: accounts, their sessions and tokens, and the audit log."""

from router.accounts.audit import AuditLog
from router.accounts.directory import Accounts
from router.accounts.retention import purge, purge_async
from router.accounts.users import KEY_HOLDER, Role, User
from router.cases.audit import Actor

__all__ = ["KEY_HOLDER", "Accounts", "Actor", "AuditLog", "Role", "User", "purge", "purge_async"]
