# From raw files to a monitored plan for Madrid's NO2, as in docs/tutorial.md. It ends with the exit
# status 3, since 2020 brings alerts.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest: {dataset: air, files: [data/madrid/air/*19.csv], stations: data/madrid/air-stations.csv}
  - select: {dataset: air, variable: no2, keep: 8, name: air-eight, quick: {model: ridge, resamples: 2}}
  - monitor: {run: air-eight, files: [data/madrid/air/*20.csv], output: air-2020.html}
  - refit: {run: air-eight, files: [data/madrid/air/*20.csv], end: 2020-09, name: air-eight-2020}
  - predict: {run: air-eight-2020, files: [data/madrid/air/*20.csv], start: 2020-10, output: air-autumn.csv}
