"""The six-room maze as taught: 1,000 sweeps with step size 1, and an exit that pays for ever."""

import hoplearn as hl

agent = hl.QLearning(as_taught=True, random_state=0).fit("maze")
print(agent.q_frame().round())
print("Exact values:", hl.solve("maze", as_taught=True).values.round())
