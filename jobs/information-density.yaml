# The intra-modality experiment of Dutta et al. (2026): the paper's network on the 1, 3, 5, 8 and 10
# sensors of highest and of lowest density, beside vsray's default. About a quarter of an hour.
#
#   vsray sql "SELECT run, value FROM scores WHERE run LIKE 'density-%' AND station IS NULL
#              AND method = 'virtual' AND metric = 'mae' ORDER BY run"
#
# Paths are relative to this file. Put Madrid's files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: traffic
      files: [data/madrid/traffic/*.zip]
      stations: data/madrid/traffic-locations/pmed_ubicacion_10_2018.csv
  - density: {dataset: traffic, variable: traffic_flow, name: density-pairs}

  - select: &default {dataset: traffic, variable: traffic_flow, keep: 1, name: density-01-default,
                      quick: skip}
  - select: {<<: *default, keep: 1, name: density-01-high,
             selector: mutual-information, model: paper-mlp}
  - select: {<<: *default, keep: 1, name: density-01-low,
             selector: low-mutual-information, model: paper-mlp}

  - select: {<<: *default, keep: 3, name: density-03-default}
  - select: {<<: *default, keep: 3, name: density-03-high,
             selector: mutual-information, model: paper-mlp}
  - select: {<<: *default, keep: 3, name: density-03-low,
             selector: low-mutual-information, model: paper-mlp}

  - select: {<<: *default, keep: 5, name: density-05-default, quick: {end: 2019-01}}
  - select: {<<: *default, keep: 5, name: density-05-high, quick: {end: 2019-01},
             selector: mutual-information, model: paper-mlp}
  - select: {<<: *default, keep: 5, name: density-05-low, quick: {end: 2019-01},
             selector: low-mutual-information, model: paper-mlp}

  - select: {<<: *default, keep: 8, name: density-08-default}
  - select: {<<: *default, keep: 8, name: density-08-high,
             selector: mutual-information, model: paper-mlp}
  - select: {<<: *default, keep: 8, name: density-08-low,
             selector: low-mutual-information, model: paper-mlp}

  - select: {<<: *default, keep: 10, name: density-10-default}
  - select: {<<: *default, keep: 10, name: density-10-high,
             selector: mutual-information, model: paper-mlp}
  - select: {<<: *default, keep: 10, name: density-10-low,
             selector: low-mutual-information, model: paper-mlp}
