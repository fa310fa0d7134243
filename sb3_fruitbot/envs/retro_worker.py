"""The process of one Gym Retro game. It is run by its path, so that it loads neither this package nor torch."""

import signal
import sys
from multiprocessing.connection import Connection


def serve(connection: Connection) -> None:
    """Make a game from the first message, and then answer calls of its methods. An error is sent as the answer."""
    import stable_retro

    try:
        game = stable_retro.make(**connection.recv(), render_mode="rgb_array")
        connection.send((game.observation_space, game.action_space, game.buttons))
        while True:
            name, args = connection.recv()
            connection.send(getattr(game, name)(*args))
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        connection.send(error)


if __name__ == "__main__":
    # Ctrl-C reaches this process too, and it must finish the step after which the model is saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    serve(Connection(sys.stdin.fileno()))
