"""Training under several seeds, and choosing among the agents."""

from functools import partial
from pathlib import Path

from sklearn.base import clone

from hoplearn.core.notes import note
from hoplearn.core.parallel import parallel_map
from hoplearn.core.progress import announce
from hoplearn.core.seeds import resolve_seed
from hoplearn.envs.base import CompiledEnv
from hoplearn.envs.resolve import defaults_for, is_built_in
from hoplearn.rl.agent import Agent
from hoplearn.rl.benchmark import Benchmark
from hoplearn.rl.checkpoints import seed_checkpoint, seed_checkpoints
from hoplearn.rl.rollout import rollout
from hoplearn.rl.training import validation_seed

# The first of the seeds of validation episodes that training never reaches.
_PLAY_OFF = 2**62


def train_seeds(model: Agent, benchmark: Benchmark, count: int) -> tuple[Agent, list[Agent]]:
    """Return the best agent, and all of them. Each has a checkpoint of its own, if there is to be any."""
    first, checkpoint = resolve_seed(model.random_state), benchmark.training.checkpoint
    agents = [
        clone(model).set_params(random_state=(first + step) % 2**32, n_jobs=1, verbose=False)
        for step in range(count)
    ]
    work = partial(_train_one, benchmark, None if checkpoint is None else Path(checkpoint).absolute())
    try:
        # A callback that ran in another process could not report to its owner.
        is_silent = benchmark.training.callback is None
        if is_silent and (model.n_jobs == 1 or model.trains_in_workers(benchmark.env)):
            results = parallel_map(
                work, agents, n_jobs=model.n_jobs, description="Seeds", verbose=model.verbose
            )
        else:
            results = [*map(work, agents)]
    except KeyboardInterrupt:
        if checkpoint is not None and (saved := seed_checkpoints(checkpoint)):
            announce(f"Kept {', '.join(map(str, saved.values()))}. To continue, add --resume.")
        raise
    best, rank = max(results, key=lambda result: result[1])
    tied = sum(other == rank for _, other in results)
    outcome = f"tied with {tied - 1} more" if tied > 1 else "did best"
    note(f"Seed {best.random_state} {outcome} in validation, and was kept.")
    return best, [agent for agent, _ in results]


def _train_one(
    benchmark: Benchmark, checkpoint: Path | None, agent: Agent
) -> tuple[Agent, tuple[float, ...]]:
    training, seed = benchmark.training, resolve_seed(agent.random_state)
    # A cluster's worker may not share the folder.
    own = seed_checkpoint(checkpoint, seed) if checkpoint is not None and checkpoint.parent.is_dir() else None
    resume = training.resume and own is not None and own.exists()
    if resume:
        agent._take_up(own)
    if not (resume and agent.reached_target_):
        log_dir = None if training.log_dir is None else Path(training.log_dir) / f"seed-{seed}"
        agent.fit(
            benchmark.env, **training._replace(checkpoint=own, resume=resume, log_dir=log_dir)._asdict()
        )
    return agent, _rank(agent, benchmark)


def _rank(agent: Agent, benchmark: Benchmark) -> tuple[float, ...]:
    """Return a key that is higher for better agents: by the exact gap, and then by a play-off.

    Each seed's own validation had other episodes, and few of them, which it may have cut short. In the
    play-off all meet the same ones, as many and as long as the scored ones, but not those.
    """
    env = benchmark.env
    if not defaults_for(env).takes_target:  # Its validation is on other problems than this one.
        return agent._run.best.rank()
    if is_built_in(env) and isinstance(env.unwrapped, CompiledEnv):
        held_out = env.unwrapped.for_validation()
        env = env if held_out is env.unwrapped else held_out
    episodes = defaults_for(env).scoring_episodes
    played = rollout(env, agent, episodes, validation_seed(benchmark.seed, _PLAY_OFF), benchmark.max_steps)
    return agent._run.best.rank()[0], float(played.scores.mean())
