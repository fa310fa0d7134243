"""The action layer that follows a network with steering."""

import torch as th
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from sb3_fruitbot.networks.surroundings import DIRECTIONS


class SteeredActions(nn.Linear):
    """Each action's logit also gets the pulls of the directions in which it moves. They are the last of the features."""

    #: For each action, a vector of length 1 or 0 over ``DIRECTIONS``. It stays zero in an env that does not tell.
    directions: th.Tensor

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__(plain.in_features, plain.out_features)
        self.weight = plain.weight
        self.bias = plain.bias
        #: The action that moves as each one does in a mirror, once an env has told the moves and has all of those.
        self.mirror_images: list[int] | None = None
        self.register_buffer("directions", th.zeros(plain.out_features, len(DIRECTIONS)))

    def read_env(self, env: VecEnv) -> None:
        """Note which way each of the env's actions moves, if the env says."""
        if not env.has_attr("action_moves"):
            return
        moves = env.get_attr("action_moves", 0)[0]
        # The user's own wrapper may have changed the actions.
        if len(moves) == self.out_features:
            along = (th.tensor(moves).float() @ th.tensor(DIRECTIONS).float().T).relu()
            self.directions.copy_(nn.functional.normalize(along, dim=1))
            if not (env.has_attr("moves_are_guessed") and env.get_attr("moves_are_guessed", 0)[0]):
                self.mirror_images = _mirror_images([(down, right) for down, right in moves])

    def forward(self, features: th.Tensor) -> th.Tensor:
        return super().forward(features) + features[:, -len(DIRECTIONS) :] @ self.directions.T


def _mirror_images(moves: list[tuple[int, int]]) -> list[int] | None:
    """
    Actions that move alike are paired in their order, so one that does not move sideways is its own image.

    >>> _mirror_images([(0, -1), (0, 0), (0, 1), (0, 0)]), _mirror_images([(0, 0), (0, 1)])
    ([2, 1, 0, 3], None)
    """
    images = []
    for action, (down, right) in enumerate(moves):
        candidates = [other for other, move in enumerate(moves) if move == (down, -right)]
        if len(candidates) != moves.count((down, right)):
            return None
        images.append(candidates[moves[:action].count((down, right))])
    return images
