from rlgrade.checks import stand_in
from rlgrade.checks.deep import GAE, PPO, ActorCritic, Reinforce

test_reinforce_loss = Reinforce("reinforce_loss").checks("reinforce_loss")

test_gae = GAE("gae").checks("gae")

test_actor_critic_loss = ActorCritic("actor_critic_loss").checks("actor_critic_loss")

test_ppo_loss = PPO("ppo_loss").checks("ppo_loss")


# `actor_critic_loss` may divide a sum by the number of steps, so a sum must stay one.
@stand_in("reinforce_loss", forms=("mean", "sum"))
def correct_reinforce_loss(nb, logits, actions, returns, baseline, *, form):
    log_probs = logits.log_softmax(dim=1).gather(1, actions[:, None])[:, 0]
    terms = -(returns - baseline).detach() * log_probs
    return terms.mean() if form == "mean" else terms.sum()
