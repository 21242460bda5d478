# The job of trial.py, which writes these files beside its copy of this one.
cpus: 2
steps:
  - ingest:
      dataset: berlin
      files: [berlin-2018-*.parquet]
      stations: berlin-stations.csv
      variable: traffic_flow
  - select: {dataset: berlin, variable: traffic_flow, keep: 25, model: ridge, resamples: 0, name: plan}
  # Without ASHA no trial depends on another, so each must score as it does on one machine.
  - sweep:
      dataset: berlin
      variable: traffic_flow
      start: 2018-12-01
      models: ridge
      space: {window: [2, 3, 4, 6, 8, 12, 18, 24]}
      search: grid
      asha: false
      name: forecast
  - predict: {run: plan, files: berlin-2019.parquet, output: estimates.parquet}
