"""Two mends to Tune's controller, which offers no setting or hook for either."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock


@contextmanager
def applied() -> Iterator[None]:
    """Mend every controller that runs within the block."""
    from ray.exceptions import RayActorError
    from ray.tune.execution.tune_controller import TuneController

    step = TuneController.step
    task_failure = TuneController._trial_task_failure

    def interruptible_step(controller: TuneController) -> None:
        """End the trials on Ctrl-C. Tune would leave them holding the session's cores."""
        try:
            step(controller)
        except KeyboardInterrupt:
            controller._actor_manager.cleanup()
            raise

    def failure_counted_once(controller: TuneController, trial: Any, exception: Exception) -> None:
        """Start a trial again if its worker dies while it is taken over from an earlier trial.

        Tune hears of that death twice. It queues the trial again, and would then give it up.
        """
        is_dealt_with = isinstance(exception, RayActorError) and trial.status != trial.RUNNING
        if is_dealt_with and trial in controller._resetting_trials:
            controller._resetting_trials.remove(trial)
        else:
            task_failure(controller, trial, exception)

    with (
        mock.patch.object(TuneController, "step", interruptible_step),
        mock.patch.object(TuneController, "_trial_task_failure", failure_counted_once),
    ):
        yield
