import torch
import torch.nn as nn

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
x = torch.randn(2, 5, 16)
with torch.autocast("cpu", dtype=torch.bfloat16):
    expected = layer(x)
    actual = torch.compile(layer, backend="aot_eager_decomp_partition")(x)
actual.square().sum().backward()
torch.testing.assert_close(actual, expected)
