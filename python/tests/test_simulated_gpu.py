"""Triton's IR under the simulator, and Inductor's kernels on it."""

import numpy as np
import pytest
import torch
import torch._inductor.config

triton = pytest.importorskip("triton", reason="NOT TESTED: this build of PyTorch has no Triton")

from diverge.paths import triton_launch, triton_ops  # noqa: E402
from diverge.paths.refusal import Unsupported  # noqa: E402
from diverge.paths.simulated_gpu import compile_to_triton  # noqa: E402
from diverge.paths.triton_launch import DeviceAssertion, IllegalAccess, Launch  # noqa: E402
from diverge.paths.ttir import Statement, read_kernel  # noqa: E402

COPY = """module {
  tt.func public @k(%arg0: !tt.ptr<f32>, %arg1: !tt.ptr<f32>, %arg2: i32) {
    %0 = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
    %1 = tt.splat %arg2 : i32 -> tensor<4xi32>
    %2 = arith.cmpi slt, %0, %1 : tensor<4xi32>
    %3 = tt.splat %arg0 : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
    %4 = tt.addptr %3, %0 : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    %5 = tt.load %4, %2 : tensor<4x!tt.ptr<f32>>
    %6 = tt.splat %arg1 : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
    %7 = tt.addptr %6, %0 : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    tt.store %7, %5, %2 : tensor<4x!tt.ptr<f32>>
    tt.return
  }
}"""


def copy(text):
    source, destination = torch.tensor([1.0, 2.0, 3.0]), torch.zeros(3)
    Launch(read_kernel(text), {"source": source, "destination": destination, "n": 3}, (1, 1, 1)).run()
    return destination.tolist()


def test_an_unmasked_read_past_the_end_is_illegal_although_nothing_uses_it():
    assert copy(COPY) == [1, 2, 3]
    with pytest.raises(IllegalAccess, match=r"reads outside its buffer\nsource\[3\] of 3"):
        copy(COPY.replace("tt.load %4, %2", "tt.load %4"))
    with pytest.raises(IllegalAccess, match="writes outside"):
        copy(COPY.replace("%5, %2 :", "%5 :"))


def test_an_unknown_statement_and_a_long_kernel_are_refusals(monkeypatch):
    with pytest.raises(Unsupported, match="lacks tt.novel"):
        copy(COPY.replace("tt.splat %arg2", "tt.novel %arg2"))
    monkeypatch.setattr(triton_launch, "_MOST_STATEMENTS", 5)
    with pytest.raises(Unsupported, match="too long"):
        copy(COPY)


@pytest.mark.parametrize(
    "line, operands, expected",
    [
        ("arith.divsi %a, %b : i32", (np.int32(-7), np.int32(2)), -3),
        ("arith.remsi %a, %b : i32", (np.int32(-7), np.int32(2)), -1),
        ("arith.shrui %a, %b : i8", (np.int8(-2), np.int8(1)), 127),
        ("arith.cmpi ult, %a, %b : i8", (np.int8(-1), np.int8(1)), False),
        ("arith.cmpf une, %a, %b : f32", (np.float32("nan"), np.float32(1)), True),
        ("arith.addi %a, %b : i1", (np.True_, np.True_), False),
        ("arith.extui %a : i8 to i32", (np.int8(-1),), 255),
        ("tt.mulhiui %a, %b : i64", (np.int64(-1), np.int64(4)), 3),
        ("arith.addf %a, %b : bf16", (np.float32(256), np.float32(3)), 260),
        ("arith.constant 0xFF80 : bf16", (), -np.inf),
    ],
)
def test_statements_mean_what_they_do_in_llvm(line, operands, expected):
    assert triton_ops.computation(Statement(f"%r = {line}"))(*operands) == expected


def test_bfloat16_rounds_as_pytorch_does():
    values = torch.randint(-(2**31), 2**31, [4096]).to(torch.int32).view(torch.float32)
    rounded = torch.from_numpy(triton_ops.convert(values.numpy(), "bf16"))
    torch.testing.assert_close(rounded, values.bfloat16().float(), rtol=0, atol=0, equal_nan=True)


@pytest.fixture
def launches(monkeypatch, tmp_path):
    """The grid and the IR of each launch."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    seen, start = [], Launch.__init__

    def noted(self, kernel, arguments, grid):
        seen.append((grid, {statement.name for statement in kernel.regions[0].statements}))
        start(self, kernel, arguments, grid)

    monkeypatch.setattr(Launch, "__init__", noted)
    torch._dynamo.reset()
    with torch._inductor.config.patch(compile_threads=1):
        yield seen


def assert_agrees(function, x, tuning=None):
    torch.testing.assert_close(compile_to_triton(function, "cpu", tuning or {})(x), function(x))


def test_a_long_sum_is_split_as_on_a_gpu(launches):
    assert_agrees(lambda x: x.sum(1), torch.randint(9, [2, 40000]))
    assert len(launches) == 2


def test_the_blocks_of_a_split_scan_and_a_cooperative_reduction_wait_for_each_other(launches):
    assert_agrees(lambda x: x.cumsum(1), torch.randint(9, [1, 20000]))
    with torch._inductor.config.patch({"triton.force_cooperative_reductions": True}):
        assert_agrees(lambda x: x.argmax(1), torch.rand(2, 5000))
    assert sum(grid[0] > 1 and "scf.while" in names for grid, names in launches) == 2


def test_block_sizes_follow_the_tuning(launches):
    assert_agrees(lambda x: x.erf().atan(), torch.rand(33), {"xblock": 4, "assemble": 1})
    assert [grid for grid, _ in launches] == [(9, 1, 1)]


def test_an_index_out_of_range_trips_the_kernels_assertion(launches):
    with pytest.raises(DeviceAssertion, match="index out of bounds"):
        compile_to_triton(lambda x, i: x[i] + 1, "cpu", {})(torch.rand(3), torch.tensor([0, 3]))


def test_other_programs_still_get_the_cpu_decisions(launches):
    assert_agrees(lambda x: x + 1, torch.rand(3))
    assert torch._inductor.ir.is_cpu("cpu")
    assert torch._inductor.config.cpu_backend == "cpp"


def test_a_template_for_cpus_is_refused(launches):
    from torch.nn.attention.flex_attention import flex_attention

    x = torch.ones(1, 1, 2, 16)
    with pytest.raises(Exception, match="Unsupported: the simulated GPU has no templates"):
        compile_to_triton(lambda x: flex_attention(x, x + 1, x + 2), "cpu", {})(x)


def test_a_choice_that_needs_timing_is_refused(launches):
    settings = {
        "coordinate_descent_tuning": True,
        "triton.mix_order_reduction_non_strict_mode": True,
        "unroll_reductions_threshold": 1,
    }
    refusal = pytest.raises(Exception, match="Unsupported: the simulated GPU cannot time")
    with torch._inductor.config.patch(settings), refusal:
        compile_to_triton(lambda x: (x.sum(0), x.sum(1)), "cpu", {})(torch.ones(2, 2))
