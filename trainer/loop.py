"""The one training loop. It runs every stage of every recipe, for classifiers and taggers."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from ade_core.errors import UserError
from ade_core.metrics import Array
from ade_core.network import Weights, snapshot
from ade_core.paths import staged
from ade_core.progress import Progress
from trainer.recipe import BaseRecipe, Schedule

log = logging.getLogger(__name__)

ATTEMPTS = 3
CHECKPOINT_SECONDS = 60
# A run is judged by how well it ranks posts (AUC; 0.5 is chance): its latest training posts once
# it has begun to learn or a quarter of it is over, and the dev posts at its end.
WATCHED_POSTS = 800
WATCHED_OF_EACH_LABEL = 50
LEAST_AUC = 0.6
LEARNING_AUC = 0.75
# A slow start is no failure: a run gets this many steps, and as many more as its rate is lower.
GRACE_STEPS, GRACE_RATE = 200, 2.5e-4


class LearntNothing(UserError):
    """No attempt at a job learnt anything, so there is nothing to resume."""


class _Failed(Exception):
    pass


class _Diverged(_Failed):
    """The steps were too large, so the next attempt takes smaller ones."""


class Task(Protocol):
    """What is learnt: a network, its examples, its loss and its dev set."""

    network: Any
    draws: Sequence[float]  # how often each example comes up in an epoch, on average

    def begin(self, start: Weights | None) -> dict[str, nn.Parameter]:
        """Put the starting weights in place, or draw new ones. Returns those to train."""

    def loss(self, examples: Sequence[int]) -> tuple[Tensor, list[tuple[float, int]]]:
        """The loss, and scores with their labels, by which to see that the task is being learnt."""

    def judge(self) -> tuple[float, float] | None:
        """The dev figure that picks the best epoch, and the dev AUC; None with no dev set."""


@dataclass(frozen=True)
class Job:
    name: str
    number: int  # gives each job its own random numbers
    stage: Schedule
    task: Task
    start: Weights | None  # None draws new weights for each attempt


@dataclass
class Outcome:
    """How far a job has come. At its end, `weights` are those of the best epoch."""

    attempt: int = 0
    rate_scale: float = 1
    step: int = 0
    learning: bool = False
    finished: bool = False
    dev_f1: list[float] = field(default_factory=list)
    dev_auc: float = 0
    weights: Weights = field(default_factory=dict)
    recent: list[tuple[float, int]] = field(default_factory=list)


def plan_epochs(job: Job, step_size: int, rng: np.random.Generator) -> list[list[Array]]:
    """The examples of each step of each epoch. Little data is gone through more often."""
    draws = np.array(job.task.draws)
    passes = max(1, job.stage.min_steps * step_size / (draws.sum() * job.stage.epochs))
    epochs = []
    for _ in range(job.stage.epochs):
        times = np.floor(draws * passes + rng.random(len(draws))).astype(int)
        order = rng.permutation(np.repeat(np.arange(len(draws)), times))
        epochs.append(np.split(order, range(step_size, len(order), step_size)))
    return epochs


def rate_factor(step: int, steps: int, warm_up: float) -> float:
    """Linear warm-up, then half a cosine down to zero."""
    rising = math.ceil(steps * warm_up)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


def _epochs_since_best(figures: Sequence[float]) -> int:
    return len(figures) - 1 - int(np.argmax(figures)) if figures else 0


class _Attempt:
    def __init__(self, job: Job, recipe: BaseRecipe, outcome: Outcome) -> None:
        self.job, self.recipe, self.outcome = job, recipe, outcome
        self.network = network = job.task.network
        self._seed()
        self.parameters = job.task.begin(job.start)
        network.requires_grad_(False)
        self.optimiser = torch.optim.AdamW(
            [parameter.requires_grad_() for parameter in self.parameters.values()],
            betas=(0.9, recipe.optimiser.beta2),
            weight_decay=recipe.optimiser.weight_decay,
        )
        self.scaler = torch.GradScaler("cuda", enabled=network.device.precision == torch.float16)

    def _seed(self, step: int = -1) -> np.random.Generator:
        """Every step has a seed of its own, so a resumed run goes on as an unbroken one would."""
        key = [self.recipe.seed, self.job.number, self.outcome.attempt, step + 1]
        rng = np.random.default_rng(key)
        torch.manual_seed(int(rng.integers(2**62)))
        return rng

    def save(self, checkpoint: Path) -> None:
        state = {"outcome": asdict(self.outcome)}
        if not self.outcome.finished:
            state["weights"] = snapshot(self.parameters)
            state["optimiser"] = self.optimiser.state_dict()
            state["scaler"] = self.scaler.state_dict()
        with staged(checkpoint) as path, path.open("wb") as file:
            torch.save(state, file)

    def _step(self, indices: Array, steps: int) -> None:
        settings, step = self.recipe.optimiser, self.outcome.step
        self._seed(step)
        self.network.train()
        for start in range(0, len(indices), settings.batch_size):
            batch = indices[start : start + settings.batch_size].tolist()
            loss, scored = self.job.task.loss(batch)
            self.outcome.recent += scored
            if not loss.isfinite():
                raise _Diverged("its loss overflowed")
            self.scaler.scale(loss * len(batch) / len(indices)).backward()
        if settings.max_gradient_norm:
            self.scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self.parameters.values(), settings.max_gradient_norm)
        rate = self.job.stage.learning_rate * rate_factor(step, steps, settings.warm_up)
        self.optimiser.param_groups[0]["lr"] = rate * self.outcome.rate_scale
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.outcome.step += 1

    def _watch(self, steps: int) -> None:
        outcome = self.outcome
        if len(outcome.recent) < WATCHED_POSTS:
            return
        odds, labels = zip(*outcome.recent, strict=True)
        if min(labels.count(0), labels.count(1)) < WATCHED_OF_EACH_LABEL:
            return
        outcome.recent.clear()
        auc = roc_auc_score(labels, odds)
        if auc < LEAST_AUC and outcome.learning:
            raise _Diverged("it has lost what it had learnt")
        slowness = max(1, GRACE_RATE / self.job.stage.learning_rate)
        if auc < LEAST_AUC and outcome.step > max(GRACE_STEPS * slowness, steps / 4):
            raise _Failed("it ranks its training posts no better than chance")
        outcome.learning |= bool(auc >= LEARNING_AUC)

    def _end_epoch(self) -> None:
        figures, outcome = self.job.task.judge(), self.outcome
        if figures is None:
            outcome.weights = snapshot(self.parameters)
            return
        f1, auc = figures
        if not math.isfinite(f1 + auc):
            raise _Diverged("its scores overflowed")
        if (f1, auc) >= (max(outcome.dev_f1, default=0), outcome.dev_auc):
            outcome.weights, outcome.dev_auc = snapshot(self.parameters), auc
        outcome.dev_f1.append(f1)
        log.info("%s, epoch %d: dev score %.3f", self.job.name, len(outcome.dev_f1), f1)

    def run(self, checkpoint: Path, progress: Progress) -> None:
        outcome, settings = self.outcome, self.recipe.optimiser
        epochs = plan_epochs(self.job, settings.batch_size * settings.accumulation, self._seed())
        plan = [(indices, indices is epoch[-1]) for epoch in epochs for indices in epoch]
        saved_at = time.monotonic()
        for indices, ends_epoch in plan[outcome.step :]:
            progress(self.job.name, outcome.step, len(plan))
            self._step(indices, len(plan))
            self._watch(len(plan))
            if ends_epoch:
                self._end_epoch()
                if _epochs_since_best(outcome.dev_f1) >= self.job.stage.patience:
                    break
            if ends_epoch or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                self.save(checkpoint)
                saved_at = time.monotonic()
        if outcome.dev_f1 and outcome.dev_auc < LEAST_AUC:
            raise _Failed("it ranks the dev posts no better than chance")
        progress(self.job.name, len(plan), len(plan))
        outcome.finished = True
        self.save(checkpoint)


def run_job(job: Job, recipe: BaseRecipe, work: Path, progress: Progress) -> Outcome:
    """Train to the end, going on from a checkpoint in `work`, and starting again on failure."""
    checkpoint = work / f"job-{job.number}.pt"
    state = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else {}
    outcome = Outcome(**state.get("outcome", {}))
    while not outcome.finished:
        attempt = _Attempt(job, recipe, outcome)
        if outcome.step:
            log.info("%s resumes at step %d.", job.name, outcome.step)
            job.task.network.put(state["weights"])
            attempt.optimiser.load_state_dict(state["optimiser"])
            attempt.scaler.load_state_dict(state["scaler"])
        try:
            attempt.run(checkpoint, progress)
        except _Failed as reason:
            if outcome.attempt + 1 == ATTEMPTS:
                raise LearntNothing(
                    f"{job.name} learnt nothing in {ATTEMPTS} attempts ({reason}); check the "
                    "labels, add posts, or change the recipe's learning_rate."
                ) from reason
            scale = outcome.rate_scale / (2 if isinstance(reason, _Diverged) else 1)
            rate = job.stage.learning_rate * scale
            log.warning(
                "%s starts again with a new seed and rate %g, as %s.", job.name, rate, reason
            )
            outcome = Outcome(attempt=outcome.attempt + 1, rate_scale=scale)
    return outcome
