"""The engine's eager mode against PyTorch's. docs/conformance.md lists the differences that remain."""

LAZY_CONJUGATE = """dvg 1
fn(x0) {
  t0 = abs(x0)
  t1 = conj(x0)
  t2 = sin(t0)
  return t1, t2
}
call {
  t0 = uniform([3], float32, -1.0, 1.0, 1)
  t1 = complex(t0, t0)
  return t1
}
"""


def conform(diverge, python, *args):
    return diverge.json("conform", "--python", python, *args, status=(0, 1))


def assert_conforms(result, at_least):
    assert result["programs"] >= at_least
    assert result["conforming"] >= 0.9 * result["programs"], result
    assert result["differing"] <= 0.01 * result["programs"], result["gaps"]


def test_generated_programs_conform(diverge, torch_python):
    assert_conforms(conform(diverge, torch_python, "--count", 1500, "--seed", 1, "--no-minimize"), 1500)


def test_a_slice_of_opinfo_conforms(diverge, torch_python):
    result = conform(diverge, torch_python, "--opinfo", "--shard", "1/29", "--no-minimize")
    assert_conforms(result, 500)
    assert result["rejected"] > 0, "no error input was run"


def test_a_difference_is_shrunk_and_reported(diverge, torch_python):
    result = diverge.json(
        "conform", "--python", torch_python, diverge.write("conj.dvg", LAZY_CONJUGATE), status=1
    )
    (gap,) = result["gaps"]
    assert "shares memory with in0 only on PyTorch" in gap["title"]
    assert "conj(" in gap["program"]
    assert "sin(" not in gap["program"]


def test_files_and_opinfo_exclude_each_other(diverge):
    assert (
        "either" in diverge("conform", "--opinfo", diverge.write("conj.dvg", LAZY_CONJUGATE), status=2).stderr
    )
