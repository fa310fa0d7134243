"""Redraws augmentations.png."""

from pathlib import Path

import numpy as np
import torch as th
from matplotlib.figure import Figure
from stable_baselines3.common.vec_env import VecTransposeImage

from sb3_fruitbot import make_procgen_vec_env
from sb3_fruitbot.networks.augmentation import AUGMENTATIONS, Augmentation

env = VecTransposeImage(make_procgen_vec_env(n_envs=4, seed=0))
env.reset()
frames = th.tensor(env.step(np.full((4, 15), 4))[0])
figure = Figure(figsize=(10, 5.1), dpi=90, layout="constrained")
for name, axes in zip(AUGMENTATIONS, figure.subplots(1, len(AUGMENTATIONS)), strict=True):
    th.manual_seed(0)
    images = Augmentation(name, env.observation_space)(frames, len(frames))[0]
    axes.imshow(images.permute(0, 2, 3, 1).flatten(0, 1).byte(), interpolation="nearest")
    axes.set(title=name, xticks=[], yticks=[])
figure.savefig(Path(__file__).parent / "augmentations.png")
