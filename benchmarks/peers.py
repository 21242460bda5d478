"""Other tools that do a job of vsray's."""

import pandas as pd
from pysensors.basis import SVD
from pysensors.reconstruction import SSPOR


def pysensors(
    past: pd.DataFrame, future: pd.DataFrame, keep: int
) -> tuple[pd.DataFrame, list[str]]:
    """Pivot on as many centred modes as sensors. It takes no gaps, so they are interpolated."""
    mean = past.mean()
    training, live = (
        (part.interpolate(limit_direction="both") - mean).fillna(0) for part in (past, future)
    )
    model = SSPOR(SVD(keep, random_state=0), n_sensors=keep).fit(
        training.to_numpy(), quiet=True, seed=0
    )
    kept = list(past.columns[model.get_selected_sensors()])
    values = model.predict(live[kept].to_numpy(), method="unregularized")
    return (pd.DataFrame(values, future.index, future.columns) + mean).drop(columns=kept), kept
