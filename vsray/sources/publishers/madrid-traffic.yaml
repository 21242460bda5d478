# The city of Madrid's traffic archives: a row per loop and quarter of an hour.
timezone: Europe/Madrid
holidays: ES-MD
time_column: fecha
date_order: dmy
flags: {E: invalid, S: invalid, other: ok}  # doubtful samples, and a discarded one
columns: {
  intensidad: traffic_flow, ocupacion: traffic_occupancy, carga: traffic_load, vmed: traffic_speed,
  "*": "",
}
unit: standard
running_total: none
layouts:
  - {headings: [fecha, intensidad, id], station_column: id}
  - {headings: [fecha, intensidad, idelem], station_column: idelem}
  - {headings: [fecha, intensidad, identif], station_column: identif}
