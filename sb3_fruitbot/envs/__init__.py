"""What is played. A game's package is imported only when the game is made."""
