"""The corridor as taught: 15 episodes with step size 0.1, beside the exact values."""

import hoplearn as hl

agent = hl.QLearning(as_taught=True, random_state=0).fit("corridor")
print(agent.q_frame().assign(exact_right=hl.solve("corridor").q_table[:, 1]).round(3))
