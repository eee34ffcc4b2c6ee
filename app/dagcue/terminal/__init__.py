"""Text for people to read on a terminal, which the command line and rule tests share."""
