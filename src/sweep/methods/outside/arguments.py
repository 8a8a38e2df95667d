"""Whether a function ever looks at one of its arguments. If not, a costly one need not be computed."""

import dis
import re
from functools import partial
from types import FunctionType, MethodType

# Through these, code can reach a variable without naming it.
_INTROSPECTION = frozenset(
    {"locals", "vars", "eval", "exec", "evaluate", "query", "f_locals", "currentframe", "_getframe", "getargvalues"}
    | {"breakpoint", "set_trace"}
)
_NOT_READING = ("STORE_FAST", "DELETE_FAST")


def never_reads(function: object, name: str) -> bool:
    """By its bytecode. False wherever that cannot tell, as for a class, a decorated function or compiled code."""
    if hasattr(function, "__wrapped__") or hasattr(function, "__signature__"):
        return False
    if type(function) is partial:
        return never_reads(function.func, name)
    if isinstance(function, MethodType):
        return never_reads(function.__func__, name)
    if not isinstance(function, FunctionType):
        return False
    code = function.__code__
    if name not in code.co_varnames or name in code.co_cellvars or _INTROSPECTION.intersection(code.co_names):
        return False
    for instruction in dis.get_instructions(code):
        # One instruction may stand for two, and then has both their variables.
        operands = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        if instruction.opcode in dis.hasconst:  # a formula, as numexpr and patsy take, may name it
            if any(isinstance(text, str) and re.search(rf"\b{name}\b", text) for text in operands):
                return False
        elif "FAST" in instruction.opname and instruction.opname not in _NOT_READING and name in operands:
            return False
    return True
