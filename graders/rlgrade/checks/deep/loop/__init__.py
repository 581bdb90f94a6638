"""DQN's training loop, judged by record and replay."""
