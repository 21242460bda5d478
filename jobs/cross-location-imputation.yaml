# The cross-location paper's experiment on Madrid's weather: its method and baselines, with 10% and
# 20% of the readings hidden at random, from other stations or from the station's other variables.
# As in the paper, the record is February to April. The smoother stands beside them.
# Paths are relative to this file. Put the files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: weather
      files: [data/madrid/weather/*19.csv]
      stations: data/madrid/weather-stations.xls
  - impute: &paper
      dataset: weather
      start: 2019-02
      end: 2019-04
      outages: random
      method: [mean, knn, knn-pca, tree, tree-pca, forest, forest-pca, pmf, mice, mice-pca, linear,
               smoother]
      variable: temperature
      using: cross-station
      hide: 10%
      quick: {end: 2019-02, where: "station in ('102', '103', '106')", method: [knn-pca, mice, smoother]}
      name: temperature-cross-10
  - impute:
      {<<: *paper, variable: temperature, using: cross-station, hide: 20%, name: temperature-cross-20}
  - impute:
      {<<: *paper, variable: temperature, using: same-station, hide: 10%, name: temperature-same-10}
  - impute:
      {<<: *paper, variable: temperature, using: same-station, hide: 20%, name: temperature-same-20}
  - impute:
      {<<: *paper, variable: humidity, using: cross-station, hide: 10%, name: humidity-cross-10}
  - impute:
      {<<: *paper, variable: humidity, using: cross-station, hide: 20%, name: humidity-cross-20}
  - impute:
      {<<: *paper, variable: humidity, using: same-station, hide: 10%, name: humidity-same-10}
  - impute:
      {<<: *paper, variable: humidity, using: same-station, hide: 20%, name: humidity-same-20}
  - impute:
      {<<: *paper, variable: wind_direction, using: cross-station, hide: 10%, name: direction-cross-10}
  - impute:
      {<<: *paper, variable: wind_direction, using: cross-station, hide: 20%, name: direction-cross-20}
  - impute:
      {<<: *paper, variable: wind_direction, using: same-station, hide: 10%, name: direction-same-10}
  - impute:
      {<<: *paper, variable: wind_direction, using: same-station, hide: 20%, name: direction-same-20}
