"""Loss terms, one value per sample."""

import torch as th


def clipped_policy_loss(log_ratio: th.Tensor, advantages: th.Tensor, clip_range: float) -> th.Tensor:
    """Equation 7 of Schulman et al. 2017, https://arxiv.org/abs/1707.06347, negated."""
    ratio = log_ratio.exp()
    return -th.min(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range))


def categorical_divergence(log_probs: th.Tensor, other_log_probs: th.Tensor) -> th.Tensor:
    """The Kullback-Leibler divergence of the first distribution from the other. Both have one column per action."""
    return (log_probs.exp() * (log_probs - other_log_probs)).sum(dim=-1)


def drac_loss(
    log_probs: th.Tensor, values: th.Tensor, augmented_log_probs: th.Tensor, augmented_values: th.Tensor
) -> th.Tensor:
    """
    The regularisers of DrAC (Raileanu et al. 2020, https://arxiv.org/abs/2006.12862): the policy and the value
    on an augmented frame are pulled towards those on the real one. The authors' code halves the squared error.
    """
    return categorical_divergence(log_probs.detach(), augmented_log_probs) + (values.detach() - augmented_values).square() / 2
