"""Features extractors and value heads. None of them needs a game engine."""

from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor, NatureCNN

from sb3_fruitbot.networks.columns import ColumnCNN
from sb3_fruitbot.networks.impala import ImpalaCNN
from sb3_fruitbot.networks.mlp import MlpEncoder
from sb3_fruitbot.networks.motion import MotionCNN
from sb3_fruitbot.networks.player_centered import PlayerCenteredCNN
from sb3_fruitbot.networks.robot_centered import RobotCenteredCNN
from sb3_fruitbot.networks.symmetric import SymmetricCNN

EXTRACTORS: dict[str, type[BaseFeaturesExtractor]] = {
    "impala_cnn": ImpalaCNN,
    "nature_cnn": NatureCNN,
    "motion_cnn": MotionCNN,
    "player_centered_cnn": PlayerCenteredCNN,
    "symmetric_cnn": SymmetricCNN,
    "column_cnn": ColumnCNN,
    "robot_centered_cnn": RobotCenteredCNN,
    "mlp": MlpEncoder,
    "flatten": FlattenExtractor,
}
#: SB3 puts two 64-unit tanh layers after any extractor but NatureCNN. These need none.
ENDS_IN_DENSE_LAYER = (ImpalaCNN, NatureCNN, MotionCNN, PlayerCenteredCNN, ColumnCNN, RobotCenteredCNN, MlpEncoder)
