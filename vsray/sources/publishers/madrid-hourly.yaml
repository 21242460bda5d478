# The city of Madrid's hourly air and weather: a row per station, variable and day.
timezone: Europe/Madrid
holidays: ES-MD
time_column: [ano, mes, dia]
station_column: "{estacion:d}"
variable_column: "{magnitud:d}"
across: times
hour_ending: true
running_total: none
flags: {V: ok, other: invalid}
columns: {
  1: so2, 6: co, 7: no, 8: no2, 9: pm25, 10: pm10, 12: nox, 14: o3, 20: toluene, 30: benzene,
  35: ethylbenzene, 37: m_xylene, 38: p_xylene, 39: o_xylene, 42: hydrocarbons, 43: ch4, 44: nmhc,
  80: uv_radiation, 81: wind_speed, 82: wind_direction, 83: temperature, 86: humidity,
  87: pressure, 88: solar_radiation, 89: precipitation, "*": "magnitude_*",
}
unit: standard
layouts:
  - headings: [estacion, magnitud, ano, mes, dia, h01, v01, h02, v02]
  # The text files have no header, and round some values, such as ozone.
  - line: '^28;0?79;\d+;\d+;\d+;0?2;\d{4};\d+;\d+(;[^;]*;[A-Z]){24}'
    rounded: true
    header: &header [
      _, _, estacion, magnitud, _, _, ano, mes, dia,
      H01, V01, H02, V02, H03, V03, H04, V04, H05, V05, H06, V06, H07, V07, H08, V08,
      H09, V09, H10, V10, H11, V11, H12, V12, H13, V13, H14, V14, H15, V15, H16, V16,
      H17, V17, H18, V18, H19, V19, H20, V20, H21, V21, H22, V22, H23, V23, H24, V24,
    ]
  # Until September 2017 they had no separator either.
  - line: '^28079\d{7}02\d{6}(.{5}[A-Z]){24}$'
    rounded: true
    header: *header
    widths: [
      2, 3, 3, 2, 2, 2, 2, 2, 2,
      5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1,
      5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1, 5, 1,
    ]
  # Its daily files have a row per month.
  - headings: [estacion, magnitud, ano, mes, d01, v01, d28, v28]
    time_column: [ano, mes]
    hour_ending: false
