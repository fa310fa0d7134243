"""
The names that a file from someone else may use. None of these classes runs text, imports a module or writes a file.

SB3's ``Monitor`` and ``CheckpointCallback`` and Gymnasium's ``RecordVideo`` are left out for that reason.
"""

import re

_OUR_PARTS = """
    ColumnCNN ImpalaCNN MlpEncoder MotionCNN NatureCNN PlayerCenteredCNN RobotCenteredCNN SymmetricCNN Muon
    GatedLinearHead GaussianMixtureHead LinearHead
    DoubleDuelingPolicy GmmCnnLstmPolicy GmmCnnPolicy GmmMlpPolicy MirrorCnnLstmPolicy MirrorCnnPolicy PlannerPolicy
    ProcgenCnnLstmPolicy ProcgenCnnPolicy
    AuxiliaryValue ImitateAgents PredictChanges PredictEvents PredictLastAction FrameRolloutBuffer PrioritizedReplayBuffer
    CuriosityCallback LevelReplayCallback LikeBaselinesCallback LinearEntropyCallback LossPenaltyCallback RoomCountCallback
    ScaledEntropyCallback
    AvoidRepeatsPlayer MirrorPlayer TemperaturePlayer
    VecActionSubset VecCrashPenalty VecMirror VecTimedActions
    AllowBacktracking AtariHandling ButtonCombos DiscreteActions NoisyTV ScaleReward ShrinkFrames StageRotation
""".split()  # noqa: SIM905
_OUR_ALGORITHMS = ("PrioritizedDQN", "ProcgenPPG", "ProcgenPPO", "RecurrentProcgenPPO")

_ACTIVATIONS = "ELU GELU LeakyReLU Mish ReLU SiLU Tanh"
_ARRAYS = "_reconstruct scalar"
#: By module. A class stands under the module that pickles name, and under the one that settings usually name.
_OF_OTHERS = {
    "ale_py.env": "AtariEnv",
    "builtins": "bytes set",
    "collections": "OrderedDict deque",
    "numpy": "dtype float32 float64 ndarray",
    "numpy._core.multiarray": _ARRAYS,
    "numpy._core.numeric": "_frombuffer",
    "numpy.core.multiarray": _ARRAYS,
    "numpy.core.numeric": "_frombuffer",
    "numpy.random._pcg64": "PCG64",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "torch": "device",
    "torch._utils": "_rebuild_tensor_v2",
    "torch.nn": _ACTIVATIONS,
    "torch.nn.modules.activation": _ACTIVATIONS,
    "torch.optim": "Adam AdamW RMSprop SGD",
    "torch.optim.adam": "Adam",
    "torch.optim.adamw": "AdamW",
    "torch.optim.rmsprop": "RMSprop",
    "torch.optim.sgd": "SGD",
    "gymnasium.envs.classic_control": "AcrobotEnv CartPoleEnv Continuous_MountainCarEnv MountainCarEnv PendulumEnv",
    "gymnasium.envs.classic_control.acrobot": "AcrobotEnv",
    "gymnasium.envs.classic_control.cartpole": "CartPoleEnv",
    "gymnasium.envs.classic_control.continuous_mountain_car": "Continuous_MountainCarEnv",
    "gymnasium.envs.classic_control.mountain_car": "MountainCarEnv",
    "gymnasium.envs.classic_control.pendulum": "PendulumEnv",
    "gymnasium.spaces.box": "Box",
    "gymnasium.spaces.dict": "Dict",
    "gymnasium.spaces.discrete": "Discrete",
    "gymnasium.spaces.multi_binary": "MultiBinary",
    "gymnasium.spaces.multi_discrete": "MultiDiscrete",
    "gymnasium.wrappers": """
        AtariPreprocessing ClipAction ClipReward FilterObservation FlattenObservation FrameStackObservation
        GrayscaleObservation MaxAndSkipObservation RepeatAction RescaleAction RescaleObservation ResizeObservation
        StickyAction TimeLimit
    """,
    "minigrid.wrappers": "FlatObsWrapper FullyObsWrapper ImgObsWrapper RGBImgObsWrapper RGBImgPartialObsWrapper",
    "stable_baselines3.common.atari_wrappers": """
        AtariWrapper ClipRewardEnv EpisodicLifeEnv FireResetEnv MaxAndSkipEnv NoopResetEnv StickyActionEnv WarpFrame
    """,
    "stable_baselines3.common.buffers": "DictReplayBuffer DictRolloutBuffer NStepReplayBuffer ReplayBuffer RolloutBuffer",
    "stable_baselines3.common.noise": "NormalActionNoise OrnsteinUhlenbeckActionNoise VectorizedActionNoise",
    "stable_baselines3.common.policies": "ActorCriticCnnPolicy ActorCriticPolicy MultiInputActorCriticPolicy",
    "stable_baselines3.common.sb2_compat.rmsprop_tf_like": "RMSpropTFLike",
    "stable_baselines3.common.torch_layers": "CombinedExtractor FlattenExtractor NatureCNN",
    "stable_baselines3.common.type_aliases": "TrainFreq TrainFrequencyUnit",
    "stable_baselines3.common.utils": "ConstantSchedule FloatSchedule LinearSchedule",
    "stable_baselines3.common.vec_env": "VecFrameStack",
    "stable_baselines3.dqn.policies": "CnnPolicy DQNPolicy MultiInputPolicy",
    "stable_baselines3.her.goal_selection_strategy": "GoalSelectionStrategy",
    "stable_baselines3.her.her_replay_buffer": "HerReplayBuffer",
    "stable_baselines3.sac.policies": "CnnPolicy MultiInputPolicy SACPolicy",
    "stable_baselines3.td3.policies": "CnnPolicy MultiInputPolicy TD3Policy",
    "sb3_contrib.ars.policies": "ARSLinearPolicy ARSPolicy",
    "sb3_contrib.common.maskable.buffers": "MaskableDictRolloutBuffer MaskableRolloutBuffer",
    "sb3_contrib.common.maskable.policies": """
        MaskableActorCriticCnnPolicy MaskableActorCriticPolicy MaskableMultiInputActorCriticPolicy
    """,
    "sb3_contrib.common.recurrent.policies": """
        RecurrentActorCriticCnnPolicy RecurrentActorCriticPolicy RecurrentMultiInputActorCriticPolicy
    """,
    "sb3_contrib.common.recurrent.type_aliases": "RNNStates",
    "sb3_contrib.common.wrappers": "TimeFeatureWrapper",
    "sb3_contrib.crossq.policies": "CrossQPolicy MultiInputPolicy",
    "sb3_contrib.qrdqn.policies": "CnnPolicy MultiInputPolicy QRDQNPolicy",
    "sb3_contrib.tqc.policies": "CnnPolicy MultiInputPolicy TQCPolicy",
    "rl_zoo3.utils": "SimpleLinearSchedule",
    "rl_zoo3.wrappers": "FrameSkip HistoryWrapper YAMLCompatResizeObservation",
}


def is_allowed(path: str, key: str = "") -> bool:
    """
    Whether a dotted path is on the list. Nothing is imported to find out.

    >>> is_allowed("sb3_fruitbot.ImpalaCNN"), is_allowed("torch.nn.ReLU"), is_allowed("torch.load")
    (True, True, False)

    :param key: The setting that it is the value of. An algorithm and ``gymnasium.make`` make the env whose id they are
        given, and an id can name a module. So they are allowed only where this package checks their arguments.
    """
    module, _, name = path.rpartition(".")
    # Our classes go by their public names, by their modules, and by the modules that they once had.
    if re.fullmatch(r"sb3_fruitbot(\.[a-z][a-z_]*)*", module):
        return name in _OUR_PARTS or (key in ("algo", "algorithm") and name in _OUR_ALGORITHMS)
    if path == "gymnasium.make":
        return key == "task"
    return name in _OF_OTHERS.get(module, "").split()
