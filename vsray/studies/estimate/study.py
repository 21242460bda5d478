"""The two aims of `estimate`."""

from vsray.studies.estimate import backups, sites
from vsray.studies.execution import Context, Findings
from vsray.studies.specs import Estimate


def conduct(spec: Estimate, context: Context) -> Findings:
    return (backups if spec.station else sites).conduct(spec, context)
