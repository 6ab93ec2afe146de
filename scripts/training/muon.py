"""The Muon optimizer (Jordan and others, 2024), with the update scale of Liu and others (2025).

`torch.optim.Muon` always computes in bfloat16. On a CPU without instructions for that type, one of
its steps takes several times as long as the forward and backward passes together.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_ITERATIONS = 5
_LINEAR_COEFFICIENT = 3.4445
_CUBIC_COEFFICIENT = -4.7750
_QUINTIC_COEFFICIENT = 2.0315
_UPDATE_RMS = 0.2  # about AdamW's, so that both can share a learning rate


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Move every singular value close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    result = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = result @ result.T
        polynomial = torch.addmm(
            gram, gram, gram, beta=_CUBIC_COEFFICIENT, alpha=_QUINTIC_COEFFICIENT
        )
        result = torch.addmm(result, polynomial, result, beta=_LINEAR_COEFFICIENT)
    return result


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            state = self.state[matrix]
            if not state:
                state["momentum"] = torch.zeros_like(matrix)
            state["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
            nesterov_gradient = matrix.grad.lerp(state["momentum"], _MOMENTUM)
            step_size = group["lr"] * _UPDATE_RMS * max(matrix.shape) ** 0.5
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(_orthogonalize(nesterov_gradient), alpha=step_size)
