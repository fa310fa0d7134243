"""Critics' last layers. Each maps latent features to one value per sample."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch as th
from torch import nn
from torch.distributions import Categorical, MixtureSameFamily, Normal


class GaussianMixtureHead(nn.Module):
    """
    A mixture of Gaussians over the return, whose mean is the value. It is trained on ``mixture()``'s likelihood.
    """

    #: A component that narrowed without limit onto a repeated return would make the likelihood unbounded.
    MIN_STD = 0.05

    def __init__(self, latent_dim: int, n_components: int) -> None:
        super().__init__()
        self.linear = nn.Linear(latent_dim, 3 * n_components)
        nn.init.orthogonal_(self.linear.weight, gain=0.1)
        # Components that start equal get equal gradients and never part.
        means = th.linspace(-1, 1, n_components + 2)[1:-1]
        self.linear.bias.data = th.cat([th.zeros(n_components), means, th.zeros(n_components)])

    def mixture(self, latent: th.Tensor) -> MixtureSameFamily:
        logits, means, raw_stds = self.linear(latent).float().chunk(3, dim=-1)
        components = Normal(means, nn.functional.softplus(raw_stds) + self.MIN_STD, validate_args=False)
        return MixtureSameFamily(Categorical(logits=logits, validate_args=False), components, validate_args=False)

    def forward(self, latent: th.Tensor) -> th.Tensor:
        values = self.mixture(latent).mean.unsqueeze(-1)
        if self.training and values.requires_grad:
            values.register_hook(_refuse_training_through_mean)
        return values


def _refuse_training_through_mean(gradient: th.Tensor) -> None:
    raise RuntimeError(
        "This algorithm trains the critic on its mean alone, so a gmm value head would learn no mixture. "
        "Use PPO or RecurrentPPO without overriding train(), or another value head."
    )


class GatedLinearHead(nn.Module):
    """The CS182 study's ``lbmdp`` head: a softmax-gated sum of linear branches."""

    def __init__(self, latent_dim: int, n_components: int) -> None:
        super().__init__()
        self.gate = nn.Linear(latent_dim, n_components)
        self.branches = nn.Linear(latent_dim, n_components)
        for layer, gain in ((self.gate, 0.1), (self.branches, 1.0)):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

    def forward(self, latent: th.Tensor) -> th.Tensor:
        return (self.gate(latent).softmax(dim=-1) * self.branches(latent)).sum(dim=-1, keepdim=True)


class NormalizedValueHead(nn.Module):
    """A linear layer that learns returns in units of their running mean and standard deviation."""

    count: th.Tensor
    mean: th.Tensor
    variance: th.Tensor

    def __init__(self, linear: nn.Module) -> None:
        super().__init__()
        self.linear = linear
        for name, value in {"count": 0.0, "mean": 0.0, "variance": 1.0}.items():
            self.register_buffer(name, th.tensor(value))

    @property
    def std(self) -> th.Tensor:
        return (self.variance + 1e-8).sqrt()

    def observe(self, returns: th.Tensor) -> None:
        """Make the statistics those of all returns so far."""
        self.count += returns.numel()
        share, shift = returns.numel() / self.count, returns.mean() - self.mean
        self.variance = self.variance.lerp(returns.var(correction=0), share) + share * (1 - share) * shift.square()
        self.mean += share * shift

    def forward(self, latent: th.Tensor) -> th.Tensor:
        return self.mean + self.std * self.linear(latent)


@contextmanager
def recording_latents(head: nn.Module) -> Iterator[list[th.Tensor]]:
    """Collect what a value head is called with, which SB3's policies do not return."""
    latents: list[th.Tensor] = []
    with head.register_forward_pre_hook(lambda _, inputs: latents.append(inputs[0])):
        yield latents


#: ``fc`` keeps SB3's own linear layer.
VALUE_HEADS: dict[str, type[GaussianMixtureHead] | type[GatedLinearHead] | None] = {
    "fc": None,
    "gmm": GaussianMixtureHead,
    "lbmdp": GatedLinearHead,
}
