# A simulated year of 4,500 loops, from `vsray simulate`:
#
#   vsray simulate --stations pmed_ubicacion_01-2023.csv --sensors 4500 -o jobs/data/city
#
# On a cluster, the archives must be on s3:// or on a shared volume: they are too large to ship.
cpus: 2
steps:
  - ingest: {dataset: city, files: [data/city/*.zip], stations: data/city/stations}
  - select: {dataset: city, variable: traffic_flow, keep: 450, name: city}
  - select: {dataset: city, variable: traffic_flow, keep: 450, by: district, name: city-by-district}
