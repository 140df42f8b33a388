#include "oracles/torch/python/vocabulary.h"

#include <fmt/core.h>

#include <algorithm>

#include "oracles/torch/foreign.h"
#include "oracles/torch/python/syntax.h"

namespace diverge::python {
namespace {

struct Library {
  std::string_view path;
  std::string_view import;
  std::string_view names;
};

// Where the import is "from", the name is imported by itself.
//
// Left out on purpose is whatever gets or sets an attribute whose name is a value (`type`, `functools.wraps`,
// `enum`, `SimpleNamespace`, `ParameterDict`), a field's `name`, and whatever makes a string with quotes in
// it (`str`, `repr`). `dataclass` and the compilers paste such names and strings into code.
constexpr Library kLibraries[] = {
    {"", "",
     "abs all any bool callable complex dict divmod enumerate filter float frozenset int isinstance "
     "issubclass "
     "iter len list map max min next object pow property range reversed round set slice sorted sum super "
     "tuple "
     "zip ArithmeticError AssertionError AttributeError BaseException Exception GeneratorExit IndexError "
     "KeyError LookupError NotImplemented NotImplementedError OverflowError RuntimeError StopIteration "
     "TypeError "
     "ValueError ZeroDivisionError"},
    {"collections", "import collections", "ChainMap Counter OrderedDict defaultdict deque namedtuple"},
    {"contextlib", "import contextlib", "ExitStack contextmanager nullcontext suppress"},
    {"copy", "import copy", "copy deepcopy"},
    {"dataclasses", "import dataclasses", "asdict astuple dataclass field replace"},
    {"functools", "import functools", "lru_cache partial reduce"},
    {"itertools", "import itertools",
     "accumulate chain combinations compress count cycle dropwhile filterfalse groupby islice pairwise "
     "permutations "
     "product repeat starmap takewhile tee zip_longest"},
    {"itertools.chain", "import itertools", "from_iterable"},
    {"math", "import math",
     "atan2 ceil comb copysign cos e exp fabs floor fmod fsum gcd hypot inf isclose isfinite isinf isnan "
     "isqrt "
     "lcm log log2 log10 nan pi pow prod sin sqrt tan tanh trunc"},
    {"operator", "import operator",
     "add and_ concat contains eq floordiv ge getitem gt iadd imul index itemgetter le length_hint lt matmul "
     "mod mul ne "
     "neg "
     "not_ or_ pow sub truediv truth xor"},
    {"random", "import random",
     "Random choice choices gauss getrandbits randint random randrange sample seed shuffle uniform"},
    {"types", "import types", "MappingProxyType"},
    {"typing", "import typing", "NamedTuple"},
    {"numpy", "import numpy as np",
     "abs add all amax amin any arange arctan2 argmax argmin argsort around array asarray average bincount "
     "bool_ broadcast_to ceil clip complex64 complex128 concatenate convolve copysign cos count_nonzero "
     "cross "
     "cumprod cumsum diag diagonal diff divide dot einsum exp expand_dims eye flip float16 float32 float64 "
     "floor floor_divide fmod full full_like gcd heaviside hstack hypot inf inner int8 int16 int32 int64 "
     "isclose isfinite isnan kron linspace log log1p logical_and logical_not logical_or matmul max maximum "
     "mean median min minimum mod moveaxis multiply nan ndarray negative nonzero ones ones_like outer pad pi "
     "power prod ptp quantile ravel reciprocal remainder repeat reshape rint roll rot90 round searchsorted "
     "sign sin sort split sqrt square squeeze stack std subtract sum swapaxes take take_along_axis tanh "
     "tensordot tile trace transpose tril triu trunc uint8 unique var vstack where zeros zeros_like"},
    {"numpy.linalg", "import numpy as np", "det inv norm solve"},
    {"torch", "",
     "Generator Size Tensor _assert _check as_tensor autocast broadcast_shapes channels_last "
     "channels_last_3d cond "
     "contiguous_format device enable_grad finfo float8_e4m3fn float8_e5m2 from_numpy get_autocast_dtype "
     "get_default_dtype iinfo inf inference_mode is_autocast_enabled is_complex is_floating_point "
     "is_grad_enabled is_inference_mode_enabled is_tensor jagged manual_seed nan no_grad numel pi "
     "preserve_format "
     "promote_types result_type set_autocast_dtype set_autocast_enabled set_default_dtype set_grad_enabled "
     "sym_max sym_min tensor vmap while_loop"},
    {"torch.Tensor", "", "_make_subclass _make_wrapper_subclass"},
    {"torch._dynamo", "", "disable graph_break mark_dynamic mark_static maybe_mark_dynamic"},
    {"torch._higher_order_ops.associative_scan", "from", "associative_scan"},
    {"torch._higher_order_ops.scan", "from", "scan"},
    {"torch._higher_order_ops", "import torch._higher_order_ops", "map"},
    {"torch.amp", "", "autocast custom_bwd custom_fwd"},
    {"torch.autograd", "", "Function backward grad"},
    {"torch.autograd.forward_ad", "", "dual_level make_dual unpack_dual"},
    {"torch.autograd.graph", "", "saved_tensors_hooks"},
    {"torch.compiler", "", "allow_in_graph assume_constant_result disable nested_compile_region"},
    {"torch.func", "",
     "functional_call functionalize grad grad_and_value hessian jacfwd jacrev jvp linearize vjp vmap"},
    {"torch.nested", "", "as_nested_tensor nested_tensor nested_tensor_from_jagged"},
    {"torch.nn", "",
     "AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d "
     "AdaptiveMaxPool3d AlphaDropout AvgPool1d AvgPool2d AvgPool3d BCELoss BCEWithLogitsLoss BatchNorm1d "
     "BatchNorm2d BatchNorm3d Bilinear Buffer CELU ChannelShuffle CircularPad1d CircularPad2d ConstantPad1d "
     "ConstantPad2d Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d CosineEmbeddingLoss "
     "CosineSimilarity CrossEntropyLoss Dropout Dropout1d Dropout2d ELU Embedding EmbeddingBag Flatten Fold "
     "GELU GLU GRU GRUCell GaussianNLLLoss GroupNorm Hardshrink Hardsigmoid Hardswish Hardtanh "
     "HingeEmbeddingLoss HuberLoss Identity InstanceNorm1d InstanceNorm2d InstanceNorm3d KLDivLoss L1Loss "
     "LPPool1d LPPool2d LSTM LSTMCell LayerNorm LazyBatchNorm1d LazyConv2d LazyLinear LeakyReLU Linear "
     "LocalResponseNorm LogSigmoid LogSoftmax MSELoss MarginRankingLoss MaxPool1d MaxPool2d MaxPool3d "
     "MaxUnpool1d MaxUnpool2d Mish Module ModuleDict ModuleList MultiLabelSoftMarginLoss MultiMarginLoss "
     "MultiheadAttention NLLLoss PReLU PairwiseDistance Parameter ParameterList PixelShuffle "
     "PixelUnshuffle PoissonNLLLoss RMSNorm RNN RNNCell RReLU ReLU ReLU6 ReflectionPad1d ReflectionPad2d "
     "ReplicationPad1d ReplicationPad2d SELU Sequential SiLU Sigmoid SmoothL1Loss SoftMarginLoss Softmax "
     "Softmin Softplus Softshrink Softsign Tanh Tanhshrink Threshold Transformer TransformerDecoder "
     "TransformerDecoderLayer TransformerEncoder TransformerEncoderLayer TripletMarginLoss Unflatten Unfold "
     "Upsample ZeroPad1d ZeroPad2d"},
    {"torch.nn.attention", "from", "SDPBackend sdpa_kernel"},
    {"torch.nn.attention.flex_attention", "from", "create_block_mask flex_attention"},
    {"torch.nn.init", "", "constant_ normal_ ones_ uniform_ zeros_"},
    {"torch.nn.utils", "", "clip_grad_norm_ clip_grad_value_"},
    {"torch.nn.utils.parametrizations", "", "spectral_norm weight_norm"},
    {"torch.nn.utils.parametrize", "", "register_parametrization"},
    {"torch.optim", "", "ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax NAdam RAdam RMSprop Rprop SGD"},
    {"torch.optim.lr_scheduler", "", "ExponentialLR LinearLR StepLR"},
    {"torch.overrides", "", "TorchFunctionMode"},
    {"torch.random", "", "fork_rng"},
    {"torch.testing._internal.two_tensor", "from", "TwoTensor"},
    {"torch.utils._pytree", "from",
     "tree_flatten tree_leaves tree_map tree_map_only tree_map_with_path tree_unflatten"},
    {"torch.utils.checkpoint", "from", "checkpoint checkpoint_sequential"},
};

// Besides the tensor ops, which are methods too.
constexpr std::string_view kMembers =
    // Containers, numbers, strings and generators.
    "append appendleft bit_length clear close count difference difference_update discard endswith extend "
    "extendleft fromkeys get insert intersection intersection_update is_integer isdisjoint issubset "
    "issuperset "
    "items join keys lower maxlen most_common move_to_end pop popitem popleft remove replace reverse "
    "rotate send setdefault start startswith step stop strip symmetric_difference "
    "symmetric_difference_update throw union update upper "
    "value values args keywords func _asdict _fields _replace callback enter_context "
    // Random generators.
    "choice gauss manual_seed randrange sample seed shuffle get_state set_state "
    // Tensors and arrays.
    "_base as_subclass astype backward cpu data device dim dtype element_size eps grad indices is_complex "
    "is_contiguous is_floating_point is_inference is_leaf item ndim nelement new_tensor numel numpy offsets "
    "primal register_hook register_post_accumulate_grad_hook requires_grad requires_grad_ retain_grad shape "
    "size storage_offset stride tangent tolist type "
    // Modules and optimizers.
    "add_module apply bias buffers children eval forward in_features load_state_dict modules momentum "
    "named_buffers named_children named_modules named_parameters num_batches_tracked out_features p "
    "param_groups parameters register_buffer register_forward_hook register_forward_pre_hook "
    "register_full_backward_hook register_full_backward_pre_hook register_parameter running_mean running_var "
    "state_dict train training weight zero_grad MATH FLASH_ATTENTION _enabled fast_dtype "
    // Autograd functions.
    "generate_vmap_rule jvp mark_dirty mark_non_differentiable needs_input_grad save_for_backward "
    "save_for_forward saved_tensors set_materialize_grads setup_context vmap "
    // What a class may define.
    "__add__ __bool__ __call__ __contains__ __enter__ __eq__ __exit__ __getitem__ __hash__ __iadd__ __init__ "
    "__iter__ __len__ __lt__ __missing__ __mul__ __neg__ __next__ __post_init__ __radd__ __rmul__ "
    "__setitem__ "
    "__sub__ __torch_function__ __delitem__ __get__ __index__ __or__ __pow__ __reversed__ __ror__ __set__ "
    "__truediv__";

constexpr Phrase kPhrases[] = {
    {"let", 1, "{0}"},
    {"unpack", 1, "{0}"},
    {"call", 1, "{0}({rest})"},
    {"tuple_of", 0, "({all})"},
    {"set_of", 1, "{{all}}"},
    {"dict_of", 0, "{{pairs}}"},
    {"delete", 2, "del {0}[{1}]"},
    {"contains", 2, "{1} in {0}"},
    {"is", 2, "{0} is {1}"},
    {"xor", 2, "{0} ^ {1}"},
    {"lshift", 2, "{0} << {1}"},
    {"rshift", 2, "{0} >> {1}"},
    {"return", 1, "return {0}"},
    {"yield", 1, "yield {0}"},
    {"yield_from", 1, "yield from {0}"},
    {"raise", 1, "raise {0}"},
    {"reraise", 0, "raise"},
    {"assert", 1, "assert {0}"},
    {"break", 0, "break"},
    {"continue", 0, "continue"},
    {"only_if", 1, "if not ({0}): continue"},
    // The printer of statements writes these to their first operand, which has to be a name.
    {"assign", 2, "{0} = {1}"},
    {"iadd", 2, "{0} += {1}"},
    {"isub", 2, "{0} -= {1}"},
    {"imul", 2, "{0} *= {1}"},
    {"idiv", 2, "{0} /= {1}"},
    {"ior", 2, "{0} |= {1}"},
    {"iand", 2, "{0} &= {1}"},
};

bool has_word(std::string_view words, std::string_view word) {
  for (size_t at = words.find(word); at != std::string_view::npos && !word.empty();
       at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' '))
      return word.find(' ') == std::string_view::npos;
  }
  return false;
}

const Library* library_of(std::string_view path) {
  const size_t dot = path.rfind('.');
  const std::string_view owner = dot == std::string_view::npos ? "" : path.substr(0, dot);
  const auto* found = std::ranges::find(kLibraries, owner, &Library::path);
  return found != std::end(kLibraries) && has_word(found->names, path.substr(dot + 1)) ? found : nullptr;
}

}  // namespace

bool is_own_name(std::string_view name) { return name.starts_with(kOwnPrefix) && is_identifier(name); }

bool is_allowed_member(std::string_view name) {
  return is_own_name(name) || has_word(kMembers, name) || is_allowed_foreign(fmt::format("Tensor.{}", name));
}

bool is_allowed_global(std::string_view path) {
  return library_of(path) != nullptr ||
         (path.starts_with("torch.") && is_allowed_foreign(path) && custom_operator(path).empty());
}

Spelling spelling_of(std::string_view path) {
  constexpr std::string_view kFunctional = "torch.nn.functional";
  if (path.starts_with(kFunctional))
    return {fmt::format("F{}", path.substr(kFunctional.size())), "import torch.nn.functional as F"};
  const Library* library = library_of(path);
  if (library == nullptr) return {std::string(path)};
  const std::string name(path.substr(path.rfind('.') + 1));
  if (library->import == "from") return {name, fmt::format("from {} import {}", library->path, name)};
  constexpr std::string_view kNumpy = "numpy";
  return {path.starts_with(kNumpy) ? fmt::format("np{}", path.substr(kNumpy.size())) : std::string(path),
          std::string(library->import)};
}

std::string path_of(std::string_view spelling) {
  const std::string_view first = spelling.substr(0, spelling.find('.'));
  const std::string_view rest = spelling.substr(first.size());
  if (first == "np") return fmt::format("numpy{}", rest);
  if (first == "F") return fmt::format("torch.nn.functional{}", rest);
  for (const Library& library : kLibraries) {
    if (library.import == "from" && has_word(library.names, first))
      return fmt::format("{}.{}", library.path, spelling);
  }
  return std::string(spelling);
}

const Phrase* find_phrase(std::string_view name) {
  const auto* found = std::ranges::find(kPhrases, name, &Phrase::name);
  return found == std::end(kPhrases) ? nullptr : found;
}

}  // namespace diverge::python
