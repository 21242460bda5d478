# The main job: a plan with five loops, and one that holds every retired loop to 15% an hour.
# Paths are relative to this file. Put Madrid's files in jobs/data, as docs/tutorial.md describes.
steps:
  - ingest:
      dataset: traffic
      files: [data/madrid/traffic/*.zip]
      stations: data/madrid/traffic-locations/pmed_ubicacion_10_2018.csv
  - info: {dataset: traffic}
  - select: {dataset: traffic, variable: traffic_flow, keep: 5, name: traffic-keep-5, quick: {end: 2019-02}}
  - select: {dataset: traffic, variable: traffic_flow, max_error: 15%, average: 1h, name: traffic-15,
             quick: {end: 2019-02}}
