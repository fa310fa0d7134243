# One agent for several games, which imitates each game's shipped agent, for 32M frames in all (--algo ppo).
procgen:
  extends: general
  policy_kwargs.objectives.PredictEvents: null
  policy_kwargs.objectives.PredictChanges: null
  policy_kwargs.objectives+:
    - sb3_fruitbot.ImitateAgents: {teachers: "pretrained-{game}", weight: 3.0}
  n_timesteps: 15_998_976  # Decisions: the most whole rollouts within 32M game frames.
  n_envs: 128
