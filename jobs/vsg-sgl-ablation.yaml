# The ablation of the VSG-SGL paper on Madrid's weather, in five blocked folds, on a year and with two
# weeks of training data. A1 is the physical readings, A2 and A3 are Bayesian ridge and the sparse GP,
# and A4 to A7 are those two with CTGAN and with VAE. Its Algorithm 1, which trains on physical,
# virtual and synthetic data together, is `physical+sparse-gp` with `vae+ctgan`. The paper gives no
# settings, so they are those of kl-fusion-forecasting.yaml.
# In full it wants a cluster. `--quick` has eight stations, the BiGRU, one split in time, and synthetic
# data only for the two weeks.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - sweep: &year
      dataset: weather
      variable: temperature
      models: [bilstm, bigru]
      train_from: [physical, bayesian-ridge, sparse-gp, physical+sparse-gp]
      augment: [none, ctgan, vae, vae+ctgan]
      folds: 5
      search: grid
      asha: false
      mean: false
      window: 3
      context: none
      space: {hidden: 64, dropout: 0.3, rate: 0.003, decay: 0, loss: mse, batch: 256, patience: 2, epochs: 200}
      quick: &quick
        where: station in ('102', '103', '106', '107', '108', '24', '54', '56')
        models: [bigru]
        augment: [none]
        folds: 1
        seeds: 0
      name: ablation-temperature
  - sweep: &weeks
      <<: *year
      train_for: 14d
      quick: {<<: *quick, augment: [none, ctgan, vae, vae+ctgan]}
      name: ablation-temperature-14d
  - sweep: {<<: *year, variable: humidity, name: ablation-humidity}
  - sweep: {<<: *weeks, variable: humidity, name: ablation-humidity-14d}
  - sweep: {<<: *year, variable: wind_speed, name: ablation-wind-speed}
  - sweep: {<<: *weeks, variable: wind_speed, name: ablation-wind-speed-14d}
  - sweep: {<<: *year, variable: wind_direction, name: ablation-wind-direction}
  - sweep: {<<: *weeks, variable: wind_direction, name: ablation-wind-direction-14d}
