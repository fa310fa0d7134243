!!python/object/apply:collections.OrderedDict
- - - algo
    - ppo
  - - env
    - snake
  - - env_kwargs
    - null
  - - seed
    - 2
