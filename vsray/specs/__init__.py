"""Every request, defined once. The subcommand, the job step and the Python function all build
these.

A field's docstring is its help. This package stays light, so that `--help` answers at once.
"""

from vsray.specs.base import Mapped, Spec, Stored, Study, View
from vsray.specs.calibrating import Calibrate, Edge
from vsray.specs.data import Drop, Export, Flag, History, Info, Ingest, Restore, Simulate
from vsray.specs.fields import Path, Paths
from vsray.specs.filling import Impute
from vsray.specs.learning import Augment, Sweep
from vsray.specs.planning import Monitor, Refit, Rota, Select
from vsray.specs.sensing import Demo, Density, Estimate, Incoming, Infer, Predict
from vsray.specs.upkeep import Accept, Clean, Compare, JobControl, RunJob, Runs, Show, Sql, Submit

STEPS: dict[str, type[Spec]] = {
    spec.command: spec
    for spec in (
        Ingest,
        Info,
        Flag,
        Export,
        Density,
        Select,
        Estimate,
        Infer,
        Impute,
        Augment,
        Sweep,
        Calibrate,
        Predict,
        Monitor,
        Refit,
        Rota,
        Edge,
        Simulate,
    )
}
"""What a job file may hold."""
COMMANDS: tuple[type[Spec], ...] = (
    Demo,
    *STEPS.values(),
    RunJob,
    Submit,
    JobControl,
    Accept,
    Runs,
    Show,
    Compare,
    Sql,
    History,
    Restore,
    Drop,
    Clean,
)
