"""Requests that calibrate cheap sensors, and put models on devices."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from vsray import names
from vsray.network.clock import parse_duration
from vsray.sources.options import Accepts, Names, Renames
from vsray.specs.base import Spec, Study
from vsray.specs.fields import Length, Name, Path
from vsray.specs.learning import check_generators
from vsray.specs.model_names import ModelNames


def _offset(text: str) -> str:
    if text.lstrip("+-") != "0":
        parse_duration(text.lstrip("+-"))
    return text


def _model_file(path: str) -> str:
    if not path.lower().endswith((".onnx", ".tflite")):
        raise ValueError("should end in .onnx or .tflite")
    return path


class Calibrate(Study):
    """Learn a reference instrument's reading from a cheap sensor's raw signals.

    Example: vsray calibrate nodes --reference o3 --inputs raw,temperature,humidity --name fit
    """

    command = "calibrate"
    runner = "vsray.studies.calibrate.study:run"
    reporter = "vsray.report.calibration:page"

    reference: str
    """The reference's variable."""
    inputs: Names = Field(min_length=1)
    """The variables to estimate it from, as A,B. Each station that has them all is a node."""
    reference_dataset: Name | None = None
    """The dataset that has the reference, if it is another. Its step may differ."""
    reference_station: str | None = None
    """The reference's station, if it has neither the node's id nor its position."""
    model: ModelNames = Field(default=("auto",), min_length=1)
    """The models to choose among, as A,B: auto, all, a name from the docs, a scikit-learn
    regressor, or module:Class."""
    augment: Names = Field(default=("none",), min_length=1)
    """The generators of further training data to try, as none,timegan."""
    settings: Renames = Field(default_factory=dict)
    """The models' and generators' own, as epochs=20,tft.hidden=48,timegan.steps=500."""
    window: Length = "6"
    """How much of the past a model reads, in steps or as a duration."""
    folds: int = Field(default=5, ge=2, le=20)
    """The blocks of time over which the model is chosen."""
    offset: Annotated[str, AfterValidator(_offset), Accepts("str | int")] | None = None
    """By how many whole steps the nodes' clocks are ahead: 1h, -2h or 0. Else it is found."""
    pollutant: Literal["o3", "no2", "pm25"] | None = None
    """What the reference measures, if its name does not say: for the US EPA's targets."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        from vsray.modelling.models import calibrations

        calibrations(self.model, 1)
        check_generators(self.augment)
        return self

    def other_datasets(self) -> list[str]:
        return [self.reference_dataset] if self.reference_dataset else []

    def model_names(self) -> list[str]:
        return list(self.model)

    def own_code(self) -> list[str]:
        return super().own_code() + names.users_own(*self.augment)


class Edge(Spec):
    """Export a run's model for a device, with a script that runs it.

    Example: vsray edge fit -o model.onnx --int8
    """

    command = "edge"
    runner = "vsray.ondevice.command:deploy"
    positional = ("run",)

    run: Name
    """The run's name."""
    output: Annotated[Path, AfterValidator(_model_file)]
    """The file to write: .onnx, or .tflite with the extra `litert`."""
    int8: bool = False
    """Store a network's weights in 8 bits."""
    station: Names = ()
    """Only the models of these stations, as A,B."""
    model: str | None = None
    """Of a calibration that named its models: this one, instead of the winner."""
