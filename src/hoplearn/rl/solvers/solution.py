"""Exact solutions of finite decision processes, and how far a policy falls short of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, overload

import gymnasium as gym
import numpy as np
import pandas as pd

from hoplearn.core.errors import InputError, check_number
from hoplearn.core.memory import require_memory
from hoplearn.core.names import resolve
from hoplearn.core.report import Report
from hoplearn.core.threads import resolve_jobs
from hoplearn.core.wording import examples
from hoplearn.envs.mdp import MDP
from hoplearn.envs.resolve import as_compiled, built_in_class, make_env
from hoplearn.envs.wrappers import env_name
from hoplearn.rl.solvers.bellman import SparseMDP, restrict
from hoplearn.rl.solvers.iteration import Iterate, modified_policy_iteration
from hoplearn.rl.solvers.plans import Plan, own_solver
from hoplearn.rl.solvers.undiscounted import DivergenceError, routes, solve_undiscounted, with_stops


@dataclass(frozen=True)
class Solution:
    """The optimal values and policy of a decision process.

    Attributes
    ----------
    values : ndarray
        The best expected discounted total from each state.
    policy : ndarray
        The position of a best action in each state.
    discount : float
    error_bound : float
        No value is further than this from the truth.
    mdp : MDP
    """

    values: np.ndarray
    policy: np.ndarray
    discount: float
    error_bound: float
    mdp: MDP = field(repr=False)
    #: What the environment adds to the `report`.
    describe: Callable[["Solution", Report], None] | None = field(default=None, repr=False)

    @cached_property
    def q_table(self) -> np.ndarray:
        """States x actions: the value of each action. An illegal one has minus infinity."""
        mdp = self.mdp
        require_memory(8 * mdp.n_states * mdp.n_actions, "The Q-table", "Use values and policy instead.")
        table = np.full((mdp.n_states, mdp.n_actions), -np.inf)
        next_values = SparseMDP.of(mdp, self.discount).transitions() @ self.values
        table[mdp.pair_states, mdp.pair_actions] = mdp.rewards + self.discount * next_values
        table[mdp.terminal] = 0
        return table

    @property
    def start_value(self) -> float:
        """The expected value of the first state."""
        return float(self.mdp.start @ self.values)

    def gap(self, policy: np.ndarray) -> float:
        """Return how much less a policy is worth from the start, exactly. It gives an action for each state.

        Without a discount, a policy that can go on paying costs for ever has an infinite gap.
        """
        mdp = self.mdp
        pairs = np.flatnonzero(mdp.pair_actions == np.asarray(policy)[mdp.pair_states])
        chosen = mdp.first_pair[:-1].copy()
        chosen[mdp.pair_states[pairs]] = pairs
        if (illegal := (mdp.pair_actions[chosen] != policy) & ~mdp.terminal).any():
            raise InputError(f"The policy's action is illegal in state {examples(mdp.states[illegal])}.")
        chain = restrict(SparseMDP.of(mdp, self.discount), chosen)
        if self.discount == 1:
            stopping, _ = with_stops(chain)
            endless = routes(chain, routes(stopping, stopping.can_end) < 0) >= 0
            if mdp.start[endless].any():
                return np.inf
            chain.rewards[endless] = 0  # No episode gets there.
        precision = 1e-9 * np.abs(self.values).max()
        own = _optimum(chain, precision, threads=1)
        shortfall = self.start_value - float(mdp.start @ (own.values + own.offset))
        return shortfall if shortfall > self.error_bound + own.bound + precision else 0.0

    def to_frame(self) -> pd.DataFrame:
        """Return each state's best action and value, by name. A terminal state has no action."""
        actions = np.where(self.mdp.terminal, None, self.mdp.actions.to_numpy(object)[self.policy])
        return pd.DataFrame({"action": actions, "value": self.values}, self.mdp.states)

    def report(self) -> Report:
        """Return the start's value, and how exact it is."""
        states = f"{self.mdp.n_states:,} states"
        report = Report(
            f"The exact solution of {states}",
            {"start_value": self.start_value, "error_bound": self.error_bound},
            details={"discount": self.discount},
            verdict=f"Solved {states} at discount {self.discount:g}, to within {self.error_bound:.1g}. The "
            f"mean value of a start state is {self.start_value:,.6g}.",
        )
        if self.describe is not None:
            self.describe(self, report)
        return report


@overload
def solve(problem: MDP | gym.Env, discount: float | None = None, **options: Any) -> Solution: ...
@overload
def solve(problem: str, discount: float | None = None, **options: Any) -> Any: ...
def solve(
    problem: Any,
    discount: float | None = None,
    *,
    tolerance: float = 1e-6,
    n_jobs: int | None = None,
    **env_options: Any,
) -> Solution | Plan:
    """Find the values V(s) = max over a of r(s, a) + discount * E[V(s')], and a policy that attains them.

    Parameters
    ----------
    problem
        An `MDP`, a built-in name, or a Gymnasium environment that publishes its transition table.
        A built-in problem whose states cannot be listed may bring its own solver, whose plan is returned.
    discount
        From 0 to 1. By default the problem's own, which for an MDP is 0.99. With 1, episodes must
        be able to end, and no circle may pay for ever.
    tolerance
        The most by which a value may be wrong. Rounding can forbid that for huge values: see
        ``error_bound``.
    **env_options
        For the environment, such as ``data`` and ``goal``.

    Examples
    --------
    >>> solve("maze").values.round(6).tolist()
    [80.0, 100.0, 64.0, 80.0, 100.0, 0.0]
    """
    if (solver := own_solver(problem)) is not None:
        return solver(**env_options | ({} if discount is None else {"discount": discount}))
    as_given = isinstance(problem, MDP) and not env_options
    env = None if as_given else with_model(problem, **env_options)
    mdp = problem if env is None else env.model()
    discount = mdp.discount if discount is None else discount
    check_number("discount", discount, at_least=0, at_most=1)
    check_number("tolerance", tolerance, above=0)
    try:
        best = _optimum(SparseMDP.of(mdp, float(discount)), tolerance, resolve_jobs(n_jobs))
    except DivergenceError as error:
        raise InputError(
            f"With discount 1 the values diverge: from state {examples(mdp.states[error.states])}, {error}. "
            "Use a discount below 1, or make the episodes end."
        ) from None
    values = np.where(mdp.terminal, 0, best.values + best.offset)
    name = None if env is None else env.defaults.solution_report
    describe = None if name is None else partial(resolve(name), env)
    return Solution(values, mdp.pair_actions[best.policy], float(discount), float(best.bound), mdp, describe)


def _optimum(mdp: SparseMDP, tolerance: float, threads: int) -> Iterate:
    if mdp.discount == 1:
        return solve_undiscounted(mdp, tolerance)
    return modified_policy_iteration(mdp, tolerance, threads)


def with_model(problem: object, **options: object) -> Any:
    """Return the compiled form of an environment, once it is known to have an exact ``model()``."""
    built_in = built_in_class(problem) if isinstance(problem, str) else None
    env = make_env(problem, **{**(built_in.defaults.solver_options if built_in else {}), **options})
    compiled = as_compiled(env)
    if compiled is None or compiled.model() is None:
        raise InputError(
            f"{env_name(env)} has no transition table that is known to be exact, so it cannot be solved. "
            "Train an agent on it instead, with `hoplearn train agent`."
        )
    return compiled
