"""One of PyTorch's layers becomes a network with the same outputs."""

import numpy as np
import torch

from tectum_backend_torch import from_module

lstm, x = torch.nn.LSTM(3, 4, batch_first=True), torch.randn(2, 5, 3)
network = from_module(lstm)
network.backend = "torch"
np.testing.assert_allclose(network(x.numpy()), lstm(x)[0].detach().numpy(), atol=1e-5)
