# The planner for easy FruitBot, with the play costs that the policy has by default (--algo ppo).
fruitbot:
  policy: PlannerPolicy
  policy_kwargs:
    distribution_mode: easy
    optimizer_class: muon
    optimizer_kwargs: {matrix_lr_scale: 10, weight_decay: 0.03}
  env_kwargs: {distribution_mode: easy, num_levels: 200, start_level: 0}
  vec_env_wrapper:
    - sb3_fruitbot.VecMirror
    - sb3_fruitbot.VecTimedActions:
        n_frames: 4
        # [key, frames held]: left, stay, right
        actions: [[1, 3], [1, 2], [1, 1], [4, 0], [7, 1], [7, 2], [7, 3]]
  n_timesteps: 749_568  # Decisions: the most whole rollouts within 3M game frames.
  n_envs: 64
  n_steps: 32
  batch_size: 128
  n_epochs: 2
  learning_rate: lin_0.002
  evaluation: {test_episodes: 1000}
