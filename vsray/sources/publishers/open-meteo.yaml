# Open-Meteo's CSV and JSON. Its times keep one offset, which it states, through any clock change.
line: (?i)timezone.?abbreviation
running_total: none
ending_variables: [precipitation, rain_only, wind_gust, solar_radiation]
columns: {
  temperature_2m: temperature, temperature_2m_mean: temperature,
  relative_humidity_2m: humidity, relative_humidity_2m_mean: humidity, dew_point_2m: dew_point,
  surface_pressure: pressure, pressure_msl: sea_level_pressure,
  wind_speed_10m: wind_speed, wind_speed_10m_mean: wind_speed,
  wind_direction_10m: wind_direction, wind_direction_10m_dominant: wind_direction,
  wind_gusts_10m: wind_gust, wind_gusts_10m_max: wind_gust,
  precipitation_sum: precipitation, shortwave_radiation: solar_radiation,
}
layouts:
  - {headings: [precipitation, rain], columns: {rain: rain_only}}
  - {}
