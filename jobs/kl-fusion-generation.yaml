# The generation stage of the KL-fusion paper on Madrid's weather: its four methods and three fusions,
# each as a backup for every station, beside the same fusions weighted by validation error.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - estimate: &backups
      dataset: weather
      station: all
      model: [idw, ridge-levels, kde, copula, kl-idw-ridge, kl-idw-kde, kl-copula-kde,
              idw+ridge-levels, idw+kde, copula+kde]
      variable: temperature
      quick: {end: 2019-02, station: [102, 103]}
      name: kl-temperature
  - estimate: {<<: *backups, variable: humidity, name: kl-humidity}
  - estimate: {<<: *backups, variable: wind_speed, name: kl-wind-speed}
  - estimate: {<<: *backups, variable: wind_direction, name: kl-wind-direction}
