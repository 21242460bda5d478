"""The two aims of `estimate`."""

from vsray.data.context import Context
from vsray.results.findings import Findings
from vsray.specs import Estimate
from vsray.studies.estimate import backups, sites


def run(spec: Estimate, context: Context) -> Findings:
    return (backups if spec.station else sites).run(spec, context)
