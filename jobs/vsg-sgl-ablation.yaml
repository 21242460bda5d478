# The ablation of the VSG-SGL paper on Madrid's weather, in five blocked folds, on a year and with two
# weeks of training data. A1 is the physical readings, A2 and A3 are Bayesian ridge and the sparse GP,
# and A4 to A7 are those two with CTGAN and with VAE; the grid also has physical readings with each.
# The paper gives no settings, so they are those of the KL-fusion paper. In full it wants a cluster.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - sweep: &ablation
      dataset: weather
      variable: temperature
      models: [bilstm, bigru]
      train_from: [physical, bayesian-ridge, sparse-gp]
      augment: [none, ctgan, vae]
      folds: 5
      search: grid
      window: 3
      space: {hidden: 64, dropout: 0.3, rate: 0.001, schedule: constant, decay: 0, loss: mse, epochs: 50,
              batch: 32, vae.latent: 40, vae.batch: 16, vae.epochs: 50, vae.rate: 0.001, ctgan.batch: 32,
              ctgan.epochs: 50}
      quick:
        where: station in ('102', '103', '106', '107')
        models: [bilstm]
        seeds: 0
        space: {hidden: 64, dropout: 0.3, loss: mse, epochs: 3, batch: 128, vae.latent: 40, vae.epochs: 10,
                ctgan.epochs: 10}
      name: ablation-temperature
  - sweep: {<<: *ablation, train_for: 14d, name: ablation-temperature-14d}
  - sweep: {<<: *ablation, variable: humidity, name: ablation-humidity, quick: skip}
  - sweep: {<<: *ablation, variable: humidity, train_for: 14d, name: ablation-humidity-14d, quick: skip}
  - sweep: {<<: *ablation, variable: wind_speed, name: ablation-wind-speed, quick: skip}
  - sweep: {<<: *ablation, variable: wind_speed, train_for: 14d, name: ablation-wind-speed-14d, quick: skip}
  - sweep: {<<: *ablation, variable: wind_direction, name: ablation-wind-direction, quick: skip}
  - sweep: {<<: *ablation, variable: wind_direction, train_for: 14d, name: ablation-wind-direction-14d, quick: skip}
