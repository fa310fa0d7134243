from sb3_fruitbot.algorithms.optimizers import Muon as Muon
