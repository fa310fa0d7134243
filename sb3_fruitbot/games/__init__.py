"""MiniGrid, Mario, Atari and Snake. A game's package is imported only when the game is made."""
