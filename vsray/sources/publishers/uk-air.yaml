# UK-AIR's downloads. The preamble says that times are in GMT and end their hour, and a status, with
# or without the unit, follows each value.
line: (?i)GMT hour ending
date_order: dmy
station_row: true
missing: [No data]
flags: {V: ok, R: ok, P: ok, "P*": ok, N: ok, S: suspect}  # N is not verified yet
columns: {
  Nitrogen oxides as nitrogen dioxide: nox,
  "PM10 particulate matter*": pm10, "PM<sub>10</sub> particulate matter*": pm10,
  "PM2.5 particulate matter*": pm25, "PM<sub>2.5</sub> particulate matter*": pm25,
}
