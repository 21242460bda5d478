# The forecasting stage of the KL-fusion paper on Madrid's weather, with its Tables 5 and 6: BiLSTM and
# BiGRU, trained on the physical readings, on KDE and on three fusions, each alone, with VAE, with
# CTGAN and with both; then TimeGAN and diffusion. Each runs on a year, and with two weeks of training
# data. Every model, ridge regression too, reads the paper's three steps of its own station. Each
# network trains until it stops improving, in batches of 256 instead of the paper's 32.
# In full it wants a cluster. `--quick` has eight stations, the BiGRU, and synthetic data only for
# the two weeks.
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
      train_from: [physical, kde, kl-idw-ridge, kl-idw-kde, kl-copula-kde]
      augment: [none, vae, ctgan, vae+ctgan]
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
      name: fusions-temperature
  - sweep: &weeks
      <<: *year
      train_for: 14d
      quick: {<<: *quick, augment: [none, vae, ctgan]}
      name: fusions-temperature-14d
  - sweep: &temporal-year
      <<: *year
      models: [bigru]
      train_from: [physical]
      augment: [none, timegan, diffusion]
      quick: skip
      name: temporal-temperature
  - sweep: &temporal-weeks
      <<: *temporal-year
      train_for: 14d
      quick: {<<: *quick, augment: [none, timegan, diffusion], seeds: 0}
      name: temporal-temperature-14d
  - sweep: {<<: *year, variable: humidity, name: fusions-humidity}
  - sweep: {<<: *weeks, variable: humidity, name: fusions-humidity-14d}
  - sweep: {<<: *temporal-year, variable: humidity, name: temporal-humidity}
  - sweep: {<<: *temporal-weeks, variable: humidity, name: temporal-humidity-14d}
  - sweep: {<<: *year, variable: wind_speed, name: fusions-wind-speed}
  - sweep: {<<: *weeks, variable: wind_speed, name: fusions-wind-speed-14d}
  - sweep: {<<: *temporal-year, variable: wind_speed, name: temporal-wind-speed}
  - sweep: {<<: *temporal-weeks, variable: wind_speed, name: temporal-wind-speed-14d}
  - sweep: {<<: *year, variable: wind_direction, name: fusions-wind-direction}
  - sweep: {<<: *weeks, variable: wind_direction, name: fusions-wind-direction-14d}
  - sweep: {<<: *temporal-year, variable: wind_direction, name: temporal-wind-direction}
  - sweep: {<<: *temporal-weeks, variable: wind_direction, name: temporal-wind-direction-14d}
