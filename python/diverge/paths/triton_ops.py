"""What the statements of Triton's IR compute, in NumPy, apart from memory and control flow.

Integers have no sign in the IR, and are held as signed ones. A bfloat16 is held as a float32, and a pointer
as an int64. Every function is correctly rounded, so none of a GPU's approximations can make a finding.
"""

import re
from typing import Any, Callable, Dict

import numpy as np
import torch

from .refusal import Unsupported
from .ttir import IrType, Statement

Compute = Callable[..., Any]

_HELD_AS: Dict[str, Any] = {"i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
_HELD_AS.update(f16=np.float16, bf16=np.float32, f32=np.float32, f64=np.float64)


def held_as(element: str) -> Any:
    if element not in _HELD_AS:
        raise Unsupported(f"the simulated GPU has no type {element}")
    return _HELD_AS[element]


def stored_as(element: str) -> Any:
    return np.dtype(np.int16 if element == "bf16" else held_as(element))


def to_bits(x: Any, element: str) -> Any:
    """As it lies in memory."""
    return (x.view(np.int32) >> 16).astype(np.int16) if element == "bf16" else x


def from_bits(x: Any, element: str) -> Any:
    return (x.astype(np.int32) << 16).view(np.float32) if element == "bf16" else x.view(held_as(element))


def convert(x: Any, element: str) -> Any:
    """Floats round to the nearest even, and integers wrap."""
    x = np.asarray(x)
    if element == "i1" and x.dtype != np.bool_:
        return (x.astype(np.int64) & 1).astype(np.bool_)
    x = x.astype(held_as(element), copy=False)
    if element != "bf16":
        return x
    bits = x.view(np.int32)
    rounded = ((bits + 0x7FFF + ((bits >> 16) & 1)) & -0x10000).view(np.float32)
    return np.where(np.isnan(x), np.float32("nan"), rounded)


def _signed(x: Any) -> Any:
    return -x.astype(np.int8) if x.dtype == np.bool_ else x


def _unsigned(x: Any) -> Any:
    return x.view(f"u{x.itemsize}")


def _on(view: Compute, function: Compute) -> Compute:
    return lambda *operands: function(*map(view, operands))


def _through_torch(function: Compute) -> Compute:
    return _on(lambda x: torch.from_numpy(np.array(x, np.float64)), lambda *xs: function(*xs).numpy())


def _wide(function: Compute) -> Compute:
    return _on(lambda x: x.astype(np.float64), function)


def _fma(a: Any, b: Any, c: Any) -> Any:
    return a.astype(np.longdouble) * b + c


def _high_product(a: Any, b: Any) -> Any:
    wide = np.uint64 if a.itemsize < 8 else object
    return np.asarray(a.astype(wide) * b.astype(wide) >> 8 * a.itemsize, np.uint64)


def _exponent(x: Any) -> Any:
    least, most = -(2**31), 2**31 - 1
    return np.select([np.isinf(x), np.isnan(x) | (x == 0)], [most, least], np.frexp(x)[1] - 1)


def _extreme(function: Compute, signs: Compute) -> Compute:
    """A GPU orders -0.0 before 0.0."""

    def extreme(a: Any, b: Any) -> Any:
        negative = signs(np.signbit(a), np.signbit(b))
        return np.where((a == 0) & (b == 0), np.where(negative, -0.0, 0.0), function(a, b))

    return extreme


# By their names in the math dialect and in libdevice.
_FUNCTIONS: Dict[str, Compute] = {
    **{name: _wide(getattr(np, name)) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "hypot")},
    **{name: _wide(getattr(np, name)) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{f"a{name}": _wide(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": _wide(getattr(np, f"arc{name}")) for name in ("sinh", "cosh", "tanh")},
    **{
        name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint", "sqrt", "cbrt", "fmod", "fabs")
    },
    **{name: getattr(np, name) for name in ("copysign", "nextafter", "ldexp", "isnan", "isinf", "signbit")},
    **{name: _through_torch(getattr(torch.special, name)) for name in ("erf", "erfc", "erfcx", "erfinv")},
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("finite", "isfinite"), np.isfinite),
    **dict.fromkeys(("pow", "powi"), _wide(np.power)),
    **dict.fromkeys(("fmul_rn", "dmul_rn"), np.multiply),
    **dict.fromkeys(("frcp_rn", "drcp_rn"), np.reciprocal),
    **dict.fromkeys(("absf", "absi"), np.abs),
    "lgamma": _through_torch(torch.lgamma),
    "cyl_bessel_i0": _through_torch(torch.special.i0),
    "cyl_bessel_i1": _through_torch(torch.special.i1),
    "j0": _through_torch(torch.special.bessel_j0),
    "j1": _through_torch(torch.special.bessel_j1),
    "y0": _through_torch(torch.special.bessel_y0),
    "y1": _through_torch(torch.special.bessel_y1),
    "rsqrt": _wide(lambda x: 1 / np.sqrt(x)),
    "ilogb": _exponent,
    "fma": _fma,
}

# Of the arith and tt dialects. The result is converted to the statement's type.
ELEMENTWISE: Dict[str, Compute] = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "negf": np.negative,
    "remf": np.fmod,
    **dict.fromkeys(("divf", "precise_divf", "approx_divf"), np.divide),
    "precise_sqrt": np.sqrt,
    "maximumf": _extreme(np.maximum, np.logical_and),
    "minimumf": _extreme(np.minimum, np.logical_or),
    "maxnumf": _extreme(np.fmax, np.logical_and),
    "minnumf": _extreme(np.fmin, np.logical_or),
    "addi": _on(_signed, np.add),
    "subi": _on(_signed, np.subtract),
    "muli": _on(_signed, np.multiply),
    "divsi": _on(_signed, lambda a, b: (a - np.fmod(a, b)) // b),
    "remsi": _on(_signed, np.fmod),
    "maxsi": _on(_signed, np.maximum),
    "minsi": _on(_signed, np.minimum),
    "shrsi": _on(_signed, np.right_shift),
    "divui": _on(_unsigned, np.floor_divide),
    "remui": _on(_unsigned, np.remainder),
    "maxui": _on(_unsigned, np.maximum),
    "minui": _on(_unsigned, np.minimum),
    "shrui": _on(_unsigned, np.right_shift),
    "shli": _on(_unsigned, np.left_shift),
    "mulhiui": _on(_unsigned, _high_product),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    **dict.fromkeys(("extsi", "trunci", "sitofp"), _signed),
    **dict.fromkeys(("extui", "uitofp"), _unsigned),
    **dict.fromkeys(("extf", "truncf"), np.asarray),
    # Out of range, the IR leaves the result open. This is what eager mode gives on a CPU.
    **dict.fromkeys(("fptosi", "fptoui"), lambda x: x.astype(np.int64)),
    "dot": lambda a, b, c: np.matmul(a.astype(c.dtype), b.astype(c.dtype)) + c,
}

_RELATIONS: Dict[str, Compute] = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
_RELATIONS.update(gt=np.greater, ge=np.greater_equal)

# The instructions that Inductor writes as inline assembly, with their operands in order.
_ASSEMBLY: Dict[str, Compute] = {
    "fma.rn.f32 $0, $1, $2, $3;": _fma,
    "rcp.approx.ftz.f32 $0, $1;": np.reciprocal,
}


def _comparison(statement: Statement) -> Compute:
    predicate = statement.words[0]
    if statement.name == "arith.cmpi":
        return _on(_unsigned if predicate[0] == "u" else _signed, _RELATIONS[predicate[-2:]])
    if predicate in ("ord", "uno"):
        return lambda a, b: (np.isnan(a) | np.isnan(b)) ^ (predicate == "ord")
    relation = _RELATIONS[predicate[1:]]
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), predicate[0] == "u", relation(a, b))


def _constant(statement: Statement) -> Any:
    text = statement.text.partition(" : ")[0].strip().replace("dense<", "").rstrip(">")
    shape, element, _ = statement.types[-1] if statement.types else IrType((), "i1", False)
    if element == "i1":
        value = np.bool_(text == "true")
    elif text.startswith("0x"):
        value = from_bits(np.uint64(int(text, 16)).astype(f"i{stored_as(element).itemsize}"), element)
    else:
        value = convert(int(text) if element[0] == "i" else float(text), element)
    return np.broadcast_to(value, shape)


def _function_of(statement: Statement, name: str) -> Compute:
    if name == "extern_elementwise":
        symbol = re.sub("^__nv_(fast_)?", "", statement.strings[-1])
        # The last letter may only say which precision it is for.
        found = _FUNCTIONS.get(symbol) or _FUNCTIONS.get(symbol[:-1])
    elif name == "elementwise_inline_asm":
        found = _ASSEMBLY.get(statement.strings[0])
    elif name == "clampf":
        kind = "imumf" if "propagateNan = all" in statement.text else "numf"
        return lambda x, low, high: ELEMENTWISE[f"min{kind}"](ELEMENTWISE[f"max{kind}"](x, low), high)
    elif name == "fp_to_fp" and "rtz" not in statement.text:
        found = np.asarray
    else:
        found = (_FUNCTIONS if statement.name.startswith("math.") else ELEMENTWISE).get(name)
    if found is None:
        raise Unsupported(f"the simulated GPU lacks {statement.name} {''.join(statement.strings)}".strip())
    return found


def computation(statement: Statement) -> Compute:
    """From the statement's operands to its result, or to a tuple of several."""
    name = statement.name.partition(".")[2]
    if name in ("constant", "poison"):
        value = _constant(statement) if name == "constant" else convert(0, statement.types[-1].element)
        return lambda: value
    if name in ("cmpi", "cmpf"):
        return _comparison(statement)
    if not statement.types:
        raise Unsupported(f"the simulated GPU lacks {statement.name}")
    source, result = statement.types[0], statement.types[-1]
    moves: Dict[str, Compute] = {
        **dict.fromkeys(("splat", "broadcast"), lambda x: np.broadcast_to(x, result.shape)),
        **dict.fromkeys(("reshape", "expand_dims", "unsplat"), lambda x: x.reshape(result.shape)),
        **dict.fromkeys(("ptr_to_int", "int_to_ptr"), np.asarray),
        "select": np.where,
        "make_range": lambda: np.arange(statement.number("start"), statement.number("end"), dtype=np.int32),
        "trans": lambda x: x.transpose([*map(int, re.findall(r"[:,] (\d+)", statement.text.split("}")[0]))]),
        "join": lambda a, b: np.stack([a, b], -1),
        "split": lambda x: (x[..., 0], x[..., 1]),
        "cat": lambda a, b: np.concatenate([a, b]),
        "gather": lambda x, indices: np.take_along_axis(x, indices, statement.number("axis")),
        "bitcast": lambda x: (
            x if source.is_pointer else from_bits(to_bits(x, source.element), result.element)
        ),
    }
    if name in moves:
        return moves[name]
    if name == "addptr":
        size = np.int64(stored_as(source.element).itemsize)
        return lambda pointer, offset: pointer + offset * size
    function = _function_of(statement, name)
    return lambda *operands: convert(function(*operands), result.element)
