# Barcelona's hourly air quality: a row per station, pollutant and day.
headings: [estacio, codi_contaminant, any, mes, dia, h01, v01, h02, v02]
timezone: Europe/Madrid
holidays: ES-CT
time_column: [any, mes, dia]
station_column: "{estacio:d}"
variable_column: "{codi_contaminant:d}"
across: times
hour_ending: true
flags: {V: ok, other: invalid}
columns: {
  1: so2, 6: co, 7: no, 8: no2, 9: pm25, 10: pm10, 12: nox, 14: o3, 22: black_carbon,
  "*": "contaminant_*",
}
unit: standard
