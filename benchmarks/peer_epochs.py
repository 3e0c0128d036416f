"""What tectum's trainer does in an epoch, written in PyTorch."""

from collections.abc import Callable

import torch


def torch_epoch(
    optimizer: torch.optim.Optimizer,
    loss: Callable[..., torch.Tensor],
    shuffled: torch.Tensor,
    held: torch.Tensor | slice,
) -> None:
    """Clipped steps on the ``shuffled`` rows, then the loss of the ``held`` ones."""
    parameters = optimizer.param_groups[0]["params"]
    for rows in shuffled.split(32):
        optimizer.zero_grad()
        loss(rows).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        optimizer.step()
    with torch.no_grad():
        loss(held).item()
