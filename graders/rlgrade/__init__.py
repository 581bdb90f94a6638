"""Grade reinforcement-learning notebooks by behaviour."""
