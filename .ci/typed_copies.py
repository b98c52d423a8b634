"""A mypy plugin that checks `value.but(name=...)` against the fields of the value's own class.

Python's types cannot say "any of this class's fields", and mypy knows it only of dataclasses.
"""

from collections.abc import Callable

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import ARG_NAMED_OPT, CallExpr, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import FunctionLike, Instance, TypeVarType


class TypedCopies(Plugin):
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        return _with_fields if fullname.endswith(".but") else None


def _with_fields(call: MethodSigContext) -> FunctionLike:
    value = call.type.upper_bound if isinstance(call.type, TypeVarType) else call.type
    if not (isinstance(value, Instance) and isinstance(call.context, CallExpr)):
        return call.default_signature
    fields = {
        name: expand_type_by_instance(symbol.type, map_instance_to_supertype(value, owner))
        for owner in reversed(value.type.mro)
        if owner.has_base("threads.records.Value")
        for name, symbol in owner.names.items()
        if isinstance(symbol.node, Var) and symbol.type and not symbol.node.is_classvar
    }
    return call.default_signature.copy_modified(
        arg_names=list(fields),
        arg_types=list(fields.values()),
        arg_kinds=[ARG_NAMED_OPT] * len(fields),
    )


def plugin(version: str) -> type[Plugin]:
    return TypedCopies
