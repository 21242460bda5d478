# The KL-fusion paper's validation on one NOAA station. With no second station there is nothing for
# IDW to weigh, so each variable comes from the station's others; then a BiGRU trains on those
# estimates, with and without a VAE. The file is a download of Local
# Climatological Data, saved as jobs/data/noaa-lcd/v2-lincoln.csv.
steps:
  - ingest: {dataset: noaa, files: [data/noaa-lcd/v2-lincoln.csv], timezone: America/Chicago}
  - infer: &from-others
      dataset: noaa
      step: 1h
      model: [ridge-levels, bayesian-ridge, sparse-gp, kde, copula, kl-copula-kde]
      variable: temperature
      inputs: [humidity, wind_speed, wind_direction]
      name: noaa-temperature
  - infer:
      <<: *from-others
      variable: humidity
      inputs: [temperature, wind_speed, wind_direction]
      name: noaa-humidity
  - infer:
      <<: *from-others
      variable: wind_speed
      inputs: [temperature, humidity, wind_direction]
      name: noaa-wind-speed
  - infer:
      <<: *from-others
      variable: wind_direction
      inputs: [temperature, humidity, wind_speed]
      name: noaa-wind-direction
  - sweep: &forecast
      dataset: noaa
      step: 1h
      variable: temperature
      models: [bigru]
      train_from: [physical, kl-copula-kde]
      augment: [none, vae]
      search: grid
      asha: false
      window: 3
      mean: false
      context: none
      space: {hidden: 64, dropout: 0.3, rate: 0.003, decay: 0, loss: mse, batch: 256, patience: 2, epochs: 200}
      name: noaa-forecast-temperature
  - sweep: {<<: *forecast, variable: humidity, name: noaa-forecast-humidity}
  - sweep: {<<: *forecast, variable: wind_speed, name: noaa-forecast-wind-speed}
  - sweep: {<<: *forecast, variable: wind_direction, name: noaa-forecast-wind-direction}
