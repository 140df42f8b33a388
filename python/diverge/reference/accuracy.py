"""How far two correct implementations of an ATen op may differ. An op that is not listed gets the widest
class that its tags allow, so a gap here can hide a bug but cannot raise a false alarm."""

from __future__ import annotations

import enum
import re

import torch

from ..op_call import OpCall


class Accuracy(enum.Enum):
    EXACT = "moves, selects or compares"
    ROUNDED = "one correctly rounded operation: exact whenever the true result is representable"
    ELEMENTARY = "a few ulps of the result"
    FORMULA = "pointwise, in several steps that may cancel: a few ulps of the largest operand"
    ACCUMULATED = "sums and products in any order: exact when no partial result can round"
    COMPOSITE = "anything else: as if the operands were a few ulps off"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These may return either of 0.0 and -0.0 when they meet both.
SELECTIONS = _names("""
    max min amax amin aminmax maximum minimum fmax fmin clamp clamp_min clamp_max relu hardtanh threshold
    cummax cummin sort topk median nanmedian kthvalue mode _unique2 unique_dim unique_consecutive
    max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d
""")

# Their results depend on the width of the dtype, so they have no wider counterpart.
WIDTH_DEPENDENT = _names(
    "nextafter frexp nan_to_num view_copy lift_fresh lift_fresh_copy resize resize_as set"
)

_EXACT = (
    SELECTIONS
    | WIDTH_DEPENDENT
    | _names("""
    clone cat stack flip roll rot90 repeat repeat_interleave tril triu diag_embed block_diag pixel_shuffle
    pixel_unshuffle channel_shuffle im2col _unsafe_view reflection_pad1d reflection_pad2d reflection_pad3d
    replication_pad1d replication_pad2d replication_pad3d upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    gather index _unsafe_index index_select take embedding masked_select masked_scatter index_copy
    select_scatter slice_scatter diagonal_scatter as_strided_scatter select_backward slice_backward
    diagonal_backward masked_scatter_backward max_unpool2d max_unpool3d unsafe_split unsafe_split_with_sizes
    where eq ne lt le gt ge equal isnan isinf isposinf isneginf isin signbit any all count_nonzero nonzero
    nonzero_static argmax argmin argsort bucketize searchsorted logical_and logical_or logical_not logical_xor
    neg sign copysign floor ceil trunc heaviside hardshrink hardshrink_backward softshrink_backward
    threshold_backward hardtanh_backward conj_physical _conj_physical complex zeros ones eye zeros_like
    ones_like new_zeros new_ones zero _efficientzerotensor _local_scalar_dense
""")
)

# `abs` and `sgn` of complex numbers, like any complex arithmetic, are raised to ELEMENTARY.
_ROUNDED = _names("""
    add sub rsub mul div true_divide reciprocal sqrt abs sgn frac round fmod remainder floor_divide ldexp
    _to_copy copy fill full full_like new_full scalar_tensor masked_fill index_fill constant_pad_nd
    leaky_relu leaky_relu_backward softshrink _prelu_kernel
""")

_ELEMENTARY = _names("""
    exp exp2 expm1 log log2 log10 log1p pow rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh
    atanh sigmoid erf erfc erfinv hypot angle deg2rad rad2deg xlogy special_xlog1py
""")

# These may keep their partial results in the output, and so in its dtype even if that is a half type.
ACCUMULATED_IN_PLACE = _names("""
    index_add index_put _index_put_impl _unsafe_index_put put scatter scatter_add scatter_reduce
    embedding_dense_backward unfold_backward col2im max_pool2d_with_indices_backward
""")

_ACCUMULATED = ACCUMULATED_IN_PLACE | _names("""
    sum nansum prod cumsum cumprod trace dot vdot mv mm bmm addmm addmv addbmm baddbmm addr convolution
    convolution_backward arange
""")

# Pointwise in effect, but not tagged so by every release.
_FORMULA = _names("""
    gelu gelu_backward silu silu_backward mish mish_backward elu elu_backward celu softplus softplus_backward
    hardswish hardswish_backward hardsigmoid hardsigmoid_backward log_sigmoid_forward log_sigmoid_backward
""")

# Each has formulas that subtract an operand's elements from one another, and formulas that do not.
SOMETIMES_SUBTRACTING = re.compile("upsample|linspace|(var|std)_mean")

# Results that never leave [-1, 1], which later ops may rely on.
BOUNDED = _names("sigmoid tanh sin cos erf hardsigmoid _softmax _safe_softmax")


def accuracy(call: OpCall) -> Accuracy:
    name, named = call.name, call.named
    is_complex = any(tensor.is_complex() for tensor in call.tensors())
    if name in _EXACT or (name.endswith("_copy") and name not in _ROUNDED) or only_overwrites(call):
        return Accuracy.EXACT
    if name in _ROUNDED:
        if named.get("alpha", 1) not in (1, -1) or named.get("decimals"):
            return Accuracy.ACCUMULATED if "alpha" in named else Accuracy.COMPOSITE
        has_steps = is_complex and name in ("mul", "div", "reciprocal", "sqrt", "abs", "sgn")
        return Accuracy.ELEMENTARY if has_steps else Accuracy.ROUNDED
    if name in _ELEMENTARY:
        return Accuracy.ELEMENTARY
    if name in _ACCUMULATED and named.get("reduce") != "mean":
        return Accuracy.ACCUMULATED
    return Accuracy.FORMULA if name in _FORMULA or torch.Tag.pointwise in call.op.tags else Accuracy.COMPOSITE


def only_overwrites(call: OpCall) -> bool:
    """Whether the call is an indexed write that does not combine values."""
    writes = call.name in (
        "index_put",
        "_index_put_impl",
        "_unsafe_index_put",
        "put",
        "scatter",
        "index_copy",
    )
    return writes and not call.named.get("accumulate") and not call.named.get("reduce")
