# The generation stage of the VSG-SGL paper on Madrid's weather: Bayesian ridge and a sparse GP as a
# backup for every station.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - estimate: &backups
      dataset: weather
      station: all
      model: [bayesian-ridge, sparse-gp]
      variable: temperature
      quick: {end: 2019-02, station: [102, 103]}
      name: vsg-temperature
  - estimate: {<<: *backups, variable: humidity, name: vsg-humidity}
  - estimate: {<<: *backups, variable: wind_speed, name: vsg-wind-speed}
  - estimate: {<<: *backups, variable: wind_direction, name: vsg-wind-direction}
