"""The grids of runs of ``sb3-fruitbot sweep``, and where they run."""

from dataclasses import dataclass

#: Of a sweep, and of a report.
MAX_RUNS = 2000


@dataclass(frozen=True)
class JobOptions:
    """
    How each run of a sweep is carried out, wherever that is.

    :param threads: Of the CPU, if the user has chosen
    :param device: As in SB3
    :param wandb_project: The project of Weights & Biases to log to
    :param trust_code: Let a model that the user did not train on this machine run its code
    """

    threads: int | None = None
    device: str = "auto"
    wandb_project: str | None = None
    trust_code: bool = False

    @property
    def n_threads(self) -> int:
        return 1 if self.threads is None else self.threads
