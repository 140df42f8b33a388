"""Deploys an exported program as an ONNX model."""

from typing import Any, Callable

import onnxruntime
import torch
from torch.utils import _pytree as pytree

from .exporting import Deployment
from .refusal import refusing


def _converted(program: Any) -> Any:
    with refusing("torch.onnx.export"):
        return torch.onnx.export(program, dynamo=True, verbose=False)


def _with_results_of(program: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """A model returns a flat list of real tensors."""
    traced = [result.meta["val"] for result in program.graph.output_node().args[0]]

    def call(*tensors: Any) -> Any:
        results = run(*(tensor.contiguous() for tensor in tensors))
        leaves = [torch.view_as_complex(t) if like.is_complex() else t for like, t in zip(traced, results)]
        return pytree.tree_unflatten(leaves, program.call_spec.out_spec)

    return call


def _session(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _on_onnx_runtime(program: Any) -> Any:
    model = _converted(program)
    model.initialize_inference_session(_session)
    return _with_results_of(program, model)


def _on_onnx_reference(program: Any) -> Any:
    """ONNX's own evaluator tells a wrong model from a wrong runtime. What it cannot run tells nothing."""
    model = _converted(program)

    def run(*tensors: Any) -> Any:
        with refusing("ONNX's reference evaluator"):
            return model.call_reference(*tensors)

    return _with_results_of(program, run)


ONNX_RUNTIME = Deployment(_on_onnx_runtime, returns_numbers=False, writes_inputs=False, has_layouts=False)
ONNX_REFERENCE = ONNX_RUNTIME._replace(load=_on_onnx_reference)
