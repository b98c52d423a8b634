"""What OpenAI used to host: assistants, threads and runs, with their store and their models."""

from threads.errors import ConflictError, InputError, NotFoundError, RoutedeskError, ServiceError

__all__ = ["ConflictError", "InputError", "NotFoundError", "RoutedeskError", "ServiceError"]
