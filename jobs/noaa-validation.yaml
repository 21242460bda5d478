# The KL-fusion paper's validation on one NOAA station. With no second station there is nothing for
# IDW to weigh, so each variable comes from the station's others. The file is a download of Local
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
