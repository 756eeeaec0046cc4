"""FlappyBird with a network in place of the table."""

import hoplearn as hl

agent = hl.DQN(random_state=0, verbose=True).fit("flappy", target_return=200)
report = hl.evaluate(agent, episodes=20, max_steps=10_000)
print(f"{report.metrics['mean_pipes']:.0f} pipes a game, after {agent.steps_:,} steps of training")
