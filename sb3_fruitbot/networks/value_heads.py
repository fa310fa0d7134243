"""Critics' last layers, each with its loss."""

from typing import Any, NamedTuple

import torch as th
from torch import nn
from torch.distributions import Categorical, MixtureSameFamily, Normal


class CriticBatch(NamedTuple):
    """
    What a value head's loss is computed from. All but ``latent`` have one entry per sample.

    :param values: The head's own output for ``latent``
    :param old_values: Its output during the rollout
    :param clip_range: PPO's ``clip_range_vf``, which may be ``None``
    """

    latent: th.Tensor
    values: th.Tensor
    returns: th.Tensor
    old_values: th.Tensor
    clip_range: Any


class ValueHead(nn.Module):
    """Base of the value heads. One is made as ``Head(latent_dim, **value_head_kwargs)``, and returns ``(samples, 1)``."""

    def loss(self, batch: CriticBatch) -> th.Tensor:
        """One value per sample. By default SB3's: the squared error of a prediction that may be clipped to the old one."""
        values = batch.values
        if batch.clip_range is not None:
            values = batch.old_values + (values - batch.old_values).clamp(-batch.clip_range, batch.clip_range)
        return (batch.returns - values).square()

    def observe(self, returns: th.Tensor) -> None:
        """Called with each rollout's returns before the update, for a head that keeps statistics of them."""


class LinearHead(ValueHead):
    """SB3's own linear layer, whose weights it takes over."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, latent: th.Tensor) -> th.Tensor:
        return nn.functional.linear(latent, self.weight, self.bias)


class GaussianMixtureHead(ValueHead):
    """
    A mixture of Gaussians over the return. Its mean, the value, is trained by squared error as a linear head's is, and its
    shape around the mean by likelihood. Only the former reaches the layers below: a likelihood's gradient grows as a
    component narrows, so states that are already predictable would swamp them (Stirn et al. 2023, arxiv.org/abs/2212.09184).
    """

    #: A component that narrowed without limit onto a repeated return would make the likelihood unbounded.
    MIN_STD = 0.05
    #: Keeps the likelihood a small part of the gradient's norm, which is clipped as a whole.
    LIKELIHOOD_WEIGHT = 0.1

    def __init__(self, latent_dim: int, n_components: int) -> None:
        super().__init__()
        self.linear = nn.Linear(latent_dim, 3 * n_components)
        nn.init.orthogonal_(self.linear.weight, gain=0.1)
        self.linear.weight.data[0] *= 10
        # Components that start equal get equal gradients and never part.
        means = th.linspace(-1, 1, n_components + 2)[1:-1]
        self.linear.bias.data = th.cat([th.zeros(n_components), means, th.zeros(n_components)])
        # A softmax needs one logit fewer than it has outputs, so the first of the layer's outputs is free to be the mean.
        # Stored models without this mark use it as a logit, and go on being trained by likelihood alone.
        self.register_buffer("mean_mark", th.tensor(True))
        self._outputs_mean = True

    def _load_from_state_dict(self, state_dict: dict[str, th.Tensor], prefix: str, *args: Any) -> None:
        self._outputs_mean = bool(state_dict.setdefault(f"{prefix}mean_mark", th.tensor(False)))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def mixture(self, latent: th.Tensor) -> MixtureSameFamily:
        logits, means, raw_stds = self.linear(latent).float().chunk(3, dim=-1)
        if self._outputs_mean:
            mean = logits[..., :1].detach()
            logits = nn.functional.pad(logits[..., 1:], (1, 0))
            means = mean + means - (logits.softmax(dim=-1) * means).sum(dim=-1, keepdim=True)
        components = Normal(means, nn.functional.softplus(raw_stds) + self.MIN_STD, validate_args=False)
        return MixtureSameFamily(Categorical(logits=logits, validate_args=False), components, validate_args=False)

    def forward(self, latent: th.Tensor) -> th.Tensor:
        if self._outputs_mean:
            return self.linear(latent)[..., :1]
        return self.mixture(latent).mean.unsqueeze(-1)

    def loss(self, batch: CriticBatch) -> th.Tensor:
        if not self._outputs_mean:
            return -self.mixture(batch.latent).log_prob(batch.returns)
        return super().loss(batch) - self.LIKELIHOOD_WEIGHT * self.mixture(batch.latent.detach()).log_prob(batch.returns)


class GatedLinearHead(ValueHead):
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


class NormalizedValueHead(ValueHead):
    """Makes another head learn returns in units of their running mean and standard deviation."""

    count: th.Tensor
    mean: th.Tensor
    variance: th.Tensor

    def __init__(self, head: ValueHead) -> None:
        super().__init__()
        # Saved models hold its weights under this name.
        self.linear = head
        for name, value in {"count": 0.0, "mean": 0.0, "variance": 1.0}.items():
            self.register_buffer(name, th.tensor(value))

    @property
    def std(self) -> th.Tensor:
        return (self.variance + 1e-8).sqrt()

    def observe(self, returns: th.Tensor) -> None:
        """Make the statistics those of all returns so far."""
        self.count += returns.numel()
        share = returns.numel() / self.count
        shift = returns.mean() - self.mean
        self.variance.lerp_(returns.var(correction=0), share).add_(share * (1 - share) * shift.square())
        self.mean += share * shift
        self.linear.observe((returns - self.mean) / self.std)

    def forward(self, latent: th.Tensor) -> th.Tensor:
        return self.mean + self.std * self.linear(latent)

    def loss(self, batch: CriticBatch) -> th.Tensor:
        values, returns, old_values = (
            (part - self.mean) / self.std for part in (batch.values, batch.returns, batch.old_values)
        )
        clip_range = None if batch.clip_range is None else batch.clip_range / self.std
        return self.linear.loss(CriticBatch(batch.latent, values, returns, old_values, clip_range))


VALUE_HEADS: dict[str, type[ValueHead]] = {"fc": LinearHead, "gmm": GaussianMixtureHead, "lbmdp": GatedLinearHead}
