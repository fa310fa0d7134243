from sb3_fruitbot_cli import main as main
