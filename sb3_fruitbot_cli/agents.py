"""List the trained agents that come with the package."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from sb3_fruitbot.storage.shipped import read_listing

    figures = (Column(title, justify="right") for title in ("return", "95% interval", "normalised", "frames", "seed"))
    table = Table("name", "game", *figures, "trained by", box=None, pad_edge=False)
    for name, agent in read_listing().items():
        low, high = agent.ci95
        scores = f"{agent.mean_return:.2f}", f"{low:.2f} to {high:.2f}", f"{agent.normalized_score:.2f}"
        table.add_row(name, agent.game, *scores, f"{agent.frames:,}", str(agent.seed), agent.command)
    Console(width=140).print(table)
    print("\nEach trained on easy levels 0-199, and is scored on one episode of each of the levels 200-1199.")
    print("Watch one with: sb3-fruitbot record NAME")
