# The forecasting stage of the KL-fusion paper on Madrid's weather, with its Tables 5 and 6: BiLSTM and
# BiGRU, trained on the physical readings, on KDE and on three fusions, each alone, with VAE and with
# CTGAN; then TimeGAN and diffusion. Every score is on real readings. Each experiment runs on a year,
# and with two weeks of training data. In full it wants a cluster; `--quick` trains more briefly.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - sweep: &fusions
      dataset: weather
      variable: temperature
      models: [bilstm, bigru]
      train_from: [physical, kde, kl-idw-ridge, kl-idw-kde, kl-copula-kde]
      augment: [none, vae, ctgan]
      search: grid
      asha: false
      window: 3
      space: &paper
        {hidden: 64, dropout: 0.3, rate: 0.001, schedule: constant, decay: 0, loss: mse, epochs: 50,
         batch: 32, vae.latent: 40, vae.batch: 16, vae.epochs: 50, vae.rate: 0.001, ctgan.batch: 32,
         ctgan.epochs: 50}
      quick: &quick
        where: station in ('102', '103', '106', '107', '108', '24', '54', '56')
        space: {hidden: 64, dropout: 0.3, loss: mse, epochs: 3, batch: 128, vae.latent: 40, vae.epochs: 10,
                ctgan.epochs: 10}
      name: fusions-temperature
  - sweep: {<<: *fusions, train_for: 14d, name: fusions-temperature-14d}
  - sweep: &temporal
      <<: *fusions
      models: [bigru]
      train_from: [physical]
      augment: [none, timegan, diffusion]
      space: {hidden: 64, dropout: 0.3, rate: 0.001, schedule: constant, decay: 0, loss: mse, epochs: 50,
              batch: 32}
      quick: {<<: *quick, space: {hidden: 64, dropout: 0.3, loss: mse, epochs: 3, batch: 128}}
      name: temporal-temperature
  - sweep: {<<: *temporal, train_for: 14d, name: temporal-temperature-14d}
  - sweep: {<<: *fusions, variable: humidity, name: fusions-humidity, quick: skip}
  - sweep: {<<: *fusions, variable: humidity, train_for: 14d, name: fusions-humidity-14d, quick: skip}
  - sweep: {<<: *temporal, variable: humidity, name: temporal-humidity, quick: skip}
  - sweep: {<<: *temporal, variable: humidity, train_for: 14d, name: temporal-humidity-14d, quick: skip}
  - sweep: {<<: *fusions, variable: wind_speed, name: fusions-wind-speed}
  - sweep: {<<: *fusions, variable: wind_speed, train_for: 14d, name: fusions-wind-speed-14d}
  - sweep: {<<: *temporal, variable: wind_speed, name: temporal-wind-speed}
  - sweep: {<<: *temporal, variable: wind_speed, train_for: 14d, name: temporal-wind-speed-14d}
  - sweep: {<<: *fusions, variable: wind_direction, name: fusions-wind-direction, quick: skip}
  - sweep: {<<: *fusions, variable: wind_direction, train_for: 14d, name: fusions-wind-direction-14d, quick: skip}
  - sweep: {<<: *temporal, variable: wind_direction, name: temporal-wind-direction, quick: skip}
  - sweep: {<<: *temporal, variable: wind_direction, train_for: 14d, name: temporal-wind-direction-14d, quick: skip}
