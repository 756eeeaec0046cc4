"""FlappyBird as taught, in 6 x 6 x 6 buckets: the score at each evaluation, and that of the best table."""

import hoplearn as hl

agent = hl.QLearning(as_taught=True, random_state=0).fit("flappy")
print(agent.history_[["steps", "evaluation_score"]].to_string(index=False))
print("The best table, on fresh games:", hl.evaluate(agent).metrics["mean_pipes"], "pipes")
