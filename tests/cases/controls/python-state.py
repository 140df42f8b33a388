# Globals, closures, attributes and containers that the compiled function changes.
import dataclasses
import torch

calls = 0
history = []


@dataclasses.dataclass
class Average:
    total: torch.Tensor
    count: int = 0


def make():
    scale = torch.ones(3)

    @torch.compile(backend="aot_eager")
    def update(average, batch, *, weights):
        global calls
        nonlocal scale
        calls += 1
        scale = scale * 2
        average.total += batch.pop() * weights["w"] * scale
        average.count += 1
        history.append(average.total.clone())
        return {"mean": average.total / average.count, "state": average, "left": len(batch)}

    return update


update, average = make(), Average(torch.zeros(3))
batch = [torch.full((3,), float(i)) for i in range(3)]
while batch:
    update(average, batch, weights={"w": torch.tensor(0.5)})
