"""Improving routes with PyVRP's iterated local search (Wouda, Lan and Kool, 2024).

A small problem is searched in several rounds from different starts. The best routes of all rounds are then
combined by set partitioning, and the last round goes on from there.
"""

import itertools
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pyvrp
from pyvrp import search as moves
from pyvrp.exceptions import PenaltyBoundWarning
from scipy.optimize import LinearConstraint, linprog, milp

from hoplearn.apps.delivery.integers import IntegerProblem
from hoplearn.apps.delivery.routes import Routes
from hoplearn.core.errors import check_count, check_number
from hoplearn.core.progress import Bar, progress
from hoplearn.rl.solvers.plans import SearchInterrupted

_MAX_ITERATIONS, _MAX_WORK, _ITERATIONS_PER_ROUND_AND_STOP = 20_000, 15_000_000, 10
# Beyond this, the iterations are better spent on one start, and on smaller changes.
_MAX_SMALL, _PERTURBED_IF_SMALL, _PERTURBED_IF_LARGE = 200, 45, 15
_NEIGHBOURS, _HISTORY = 20, 40
_PENALTIES = pyvrp.PenaltyParams(solutions_between_updates=50, max_penalty=1e6)
# Routes are kept for combining if their plan is within this factor of the round's best.
_NEAR_BEST, _MAX_POOL, _MAX_COLUMNS = 1.003, 3_000, 500


@dataclass(frozen=True)
class Effort:
    """How long to search. Without a time limit, the same seed gives the same routes."""

    iterations: int | None = None
    time_limit: float | None = None
    seed: int = 0
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.iterations is not None:
            check_count("iterations (--iterations)", self.iterations)
        if self.time_limit is not None:
            check_number("time_limit (--time-limit)", self.time_limit, above=0)


def improve(start: Routes, effort: Effort) -> Routes:
    """Return the best plan found, which is never worse than the start and keeps every constraint."""
    problem = IntegerProblem(start)
    if not len(problem.clients):
        return start
    size = len(problem.clients)
    # An iteration takes time in proportion to the number of stops, and more on long routes.
    default = min(
        300 + 2 * size**2, _MAX_ITERATIONS, _MAX_WORK // (size + 2 * size // max(start.vehicles, 1))
    )
    iterations = effort.iterations or (np.inf if effort.time_limit else default)
    with progress("Searching", 1, effort.verbose) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", PenaltyBoundWarning)
        search = _Search(problem, iterations, effort, bar)
        try:
            search.run()
        except KeyboardInterrupt:
            raise (SearchInterrupted(search.best) if search.best.vehicles else KeyboardInterrupt) from None
    return search.best


class _Search(pyvrp.IteratedLocalSearchCallbacks):
    def __init__(self, problem: IntegerProblem, iterations: float, effort: Effort, bar: Bar) -> None:
        self.best, self._problem, self._bar = problem.start, problem, bar
        self._iterations, self._time_limit = iterations, effort.time_limit or np.inf
        self._done, self._spent, self._began = 0, 0.0, time.monotonic()
        self._random = pyvrp.RandomNumberGenerator(seed=(effort.seed or 0) % 2**32)
        self._is_small = len(problem.clients) <= _MAX_SMALL
        self._pool: dict[tuple[int, int, int], pyvrp.Route] = {}

    def run(self) -> None:
        """Search with every stop required, or else for the plan that serves the most."""
        problem = self._problem
        self._prepare(required=True)
        if problem.may_serve_all and not problem.serves_all(self.best):
            self._round(self.best, until_feasible=True)
        if not problem.serves_all(self.best):
            self._prepare(required=False)
        length = _ITERATIONS_PER_ROUND_AND_STOP * len(problem.clients)
        for number in itertools.count() if self._is_small else ():
            if self._spent >= 0.8:
                break
            self._round(None if number else self.best, length)
        self._combine()
        self._round(self.best)

    def on_best(self, best: pyvrp.Solution) -> None:
        self._round_best = best

    def on_iteration(
        self,
        current: pyvrp.Solution,
        candidate: pyvrp.Solution,
        best: pyvrp.Solution,
        costs: pyvrp.CostEvaluator,
    ) -> None:
        self._done += 1
        spent = max(self._done / self._iterations, (time.monotonic() - self._began) / self._time_limit)
        self._bar.advance(spent - self._spent)
        self._spent = spent
        if self._pools and costs.cost(candidate) < _NEAR_BEST * costs.cost(best) and candidate.is_feasible():
            for route in candidate.routes():
                self._pool.setdefault((route.vehicle_type(), route.distance(), route.num_clients()), route)

    def _prepare(self, required: bool) -> None:
        self._data = data = self._problem.data(required)
        self._pools = self._is_small and data.num_vehicles > 1
        neighbours = moves.compute_neighbours(data, moves.NeighbourhoodParams(num_neighbours=_NEIGHBOURS))
        perturbed = _PERTURBED_IF_SMALL if self._is_small else _PERTURBED_IF_LARGE
        perturbation = moves.PerturbationManager(moves.PerturbationParams(1, perturbed))
        self._local_search = moves.LocalSearch(data, self._random, neighbours, perturbation)
        for operator in moves.OPERATORS:
            if operator.supports(data):
                self._local_search.add_operator(operator(data))
        first = 10 * self._problem.rate_scale if required else _PENALTIES.max_penalty / 100
        self._penalties = pyvrp.PenaltyManager(([first] * data.num_load_dimensions, first, first), _PENALTIES)
        self._pool.clear()

    def _round(self, start: Routes | None, length: float = np.inf, until_feasible: bool = False) -> None:
        """Search from a plan, or from a random one. The search for a feasible plan gets a quarter at most."""
        data, strictest = self._data, self._penalties.max_cost_evaluator()
        if start is None:
            first = pyvrp.Solution.make_random(data, self._random)
        else:
            first = self._problem.solution(data, start)
        self._round_best = first = self._local_search(first, strictest, exhaustive=True)
        end = self._done + length

        def is_over(best_cost: int) -> bool:
            has_answer = until_feasible and (self._round_best.is_feasible() or self._spent >= 0.25)
            return has_answer or self._done >= end or self._spent >= 1

        settings = pyvrp.IteratedLocalSearchParams(history_length=_HISTORY, callbacks=self)
        search = pyvrp.IteratedLocalSearch(data, self._penalties, self._local_search, first, settings)
        try:
            search.run(is_over, collect_stats=False)
        finally:
            self._keep(self._round_best.routes())

    def _combine(self) -> None:
        """Choose the cheapest of the pooled routes that serve each stop once, within the fleet."""
        data, routes = self._data, list(self._pool.values())[-_MAX_POOL:]
        self._pools = False
        if not routes:
            return
        uses = np.zeros((data.num_clients + data.num_vehicle_types, len(routes)))
        for at, route in enumerate(routes):
            uses[[*self._problem.visits(route), data.num_clients + route.vehicle_type()], at] = 1
        least = np.array([client.required for client in data.clients()] + [0] * data.num_vehicle_types)
        most = [1] * data.num_clients + [vehicle.num_available for vehicle in data.vehicle_types()]
        costs = np.array([one.distance_cost() + one.fixed_vehicle_cost() - one.prizes() for one in routes])
        costs = costs / max(abs(costs).mean(), 1)
        relaxed = linprog(costs, np.vstack([uses, -uses]), np.append(most, -least))
        if not relaxed.success:
            return
        # All routes can take the integer program ten seconds, so it gets those of the least reduced cost.
        kept = np.argsort(relaxed.lower.marginals - relaxed.x, kind="stable")[:_MAX_COLUMNS]
        limits = LinearConstraint(uses[:, kept], least, most)
        chosen = milp(costs[kept], integrality=1, constraints=limits, options={"node_limit": 20}).x
        if chosen is not None:
            self._keep([routes[at] for at in kept[chosen > 0.5]])

    def _keep(self, routes: list[pyvrp.Route]) -> None:
        plan = self._problem.routes(routes)
        if plan.rank < self.best.rank and not plan.violations():
            self.best = plan
