# A simulated year of 4,500 loops at Madrid's positions, written to jobs/city: about 2 GB.
# On a cluster, that folder must be on s3:// or on a shared volume.
# Paths are relative to this file. Put Madrid's files in jobs/data, as docs/tutorial.md describes.
cpus: 2
steps:
  - simulate:
      stations: data/madrid/traffic-locations/pmed_ubicacion_01-2023.csv
      sensors: 4500
      output: city/full
      quick: {sensors: 100, months: 1, output: city/quick}
  - ingest:
      dataset: city
      files: [city/full/*.zip]
      stations: city/full/stations
      quick: {dataset: town, files: [city/quick/*.zip], stations: city/quick/stations}
  - select: &plan
      {dataset: city, variable: traffic_flow, keep: 450, name: city, quick: {dataset: town, keep: 25}}
  - select: {<<: *plan, by: district, name: city-by-district}
