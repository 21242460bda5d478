# Cross-modality inference as in Dutta et al. (2026): Madrid's weather and traffic of 2019 from its
# pollutants, with the paper's network at four sizes beside vsray's own models.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - ingest: {dataset: air, files: [data/madrid/air/*19.csv], stations: data/madrid/air-stations.csv}
  - ingest:
      dataset: traffic
      files: [data/madrid/traffic/*.zip]
      stations: data/madrid/traffic-locations/pmed_ubicacion_10_2018.csv
  - infer: &from-pollutants
      source: air
      inputs: [so2, co, no, pm25, pm10, nox, o3, benzene, toluene, ethylbenzene]
      model: [auto, paper-cross-tiny, paper-cross-small, paper-cross, paper-cross-large]
      dataset: weather
      variable: temperature
      quick: {end: 2019-02, model: [ridge, paper-cross-tiny]}
      name: cross-temperature
  - infer: {<<: *from-pollutants, variable: humidity, name: cross-humidity}
  - infer: {<<: *from-pollutants, variable: wind_speed, name: cross-wind-speed}
  - infer: {<<: *from-pollutants, variable: solar_radiation, name: cross-solar-radiation}
  - infer: {<<: *from-pollutants, dataset: traffic, variable: traffic_flow, name: cross-traffic}
