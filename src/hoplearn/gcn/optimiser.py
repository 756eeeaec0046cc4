"""Adam without the seconds of start-up that building a `torch.optim` optimiser costs."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """PyTorch's fused Adam update, with its state in plain lists.

    `torch.optim.Optimizer` imports the graph compiler on first use; the functional form does not.

    Parameters
    ----------
    parameters : tensors to train
    learning_rate : float
        May be changed between steps.
    weight_decay : float
        An L2 penalty added to the gradient or, if `decoupled`, AdamW's direct shrinkage.

    Attributes
    ----------
    means, squares, steps : list of Tensor
        The whole state, one entry per parameter: restore it to resume training.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        decoupled: bool = False,
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.decoupled = decoupled
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    @torch.no_grad()
    def step(self) -> None:
        """Update the parameters that have a gradient, then clear the gradients."""
        state = zip(self.parameters, self.means, self.squares, self.steps, strict=True)
        used = [(p, p.grad, mean, square, step) for p, mean, square, step in state if p.grad is not None]
        if not used:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            decoupled_weight_decay=self.decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
