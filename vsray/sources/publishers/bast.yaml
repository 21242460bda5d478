# The hourly counts of Germany's federal highway institute. Each direction is a station.
headings: [Zst, Datum, Stunde, KFZ_R1]
timezone: Europe/Berlin
time_column: [Datum, Stunde]
date_order: ymd
hour_ending: true
station_column: "{Zst:d}"
columns: {
  KFZ_R1: traffic_flow@R1, KFZ_R2: traffic_flow@R2, Lkw_R1: heavy_vehicles@R1,
  Lkw_R2: heavy_vehicles@R2, "*": "",
}
unit: {traffic_flow: veh/h, heavy_vehicles: veh/h}
running_total: none
missing: [-1]
# u is right but unusual, and z a clock change. s and k are the institute's estimates, not counts.
flags: {"-": ok, u: ok, "": ok, z: suspect, s: imputed, k: imputed, other: invalid}
