"""Loss terms, one value per sample."""

import torch as th


def clipped_policy_loss(log_ratio: th.Tensor, advantages: th.Tensor, clip_range: float) -> th.Tensor:
    """Equation 7 of Schulman et al. 2017, https://arxiv.org/abs/1707.06347, negated."""
    ratio = log_ratio.exp()
    return -th.min(advantages * ratio, advantages * ratio.clamp(1 - clip_range, 1 + clip_range))


def drac_loss(
    log_probs: th.Tensor, values: th.Tensor, augmented_log_probs: th.Tensor, augmented_values: th.Tensor
) -> th.Tensor:
    """
    The regularisers of DrAC (Raileanu et al. 2020, https://arxiv.org/abs/2006.12862): the policy and the value
    on an augmented frame are pulled towards those on the real one. ``log_probs`` have one column per action.
    """
    log_probs, values = log_probs.detach(), values.detach()
    divergence = (log_probs.exp() * (log_probs - augmented_log_probs)).sum(dim=-1)
    return divergence + (values - augmented_values).square()
