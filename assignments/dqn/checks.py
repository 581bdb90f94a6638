from rlgrade.checks.deep import DQNLoop, DQNLoss, ReplayBuffer, TargetUpdate

test_replay_buffer = ReplayBuffer("ReplayBuffer").checks("ReplayBuffer")

test_dqn_loss = DQNLoss("dqn_loss").checks("dqn_loss")

test_double_dqn_loss = DQNLoss("double_dqn_loss", double=True).checks("double_dqn_loss")

test_soft_update = TargetUpdate("soft_update").checks("soft_update")

test_train_dqn = DQNLoop("train_dqn", capacity=10_000).checks("train_dqn")
