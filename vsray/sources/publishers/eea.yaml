# The European Environment Agency's air-quality downloads. A sampling point is one pollutant's
# instrument at a station, and a station may have two for the same pollutant.
flags: {1: ok, 2: ok, 3: ok, 4: ok, other: invalid}
layouts:
  - headings: [Samplingpoint, Pollutant, Start, Value, Validity]
    timezone: UTC+01:00
    time_column: Start
    station_column: Samplingpoint
    variable_column: Pollutant
    columns: {
      1: so2, 5: pm10, 7: o3, 8: no2, 9: nox, 10: co, 20: benzene, 38: no, 6001: pm25, 6002: pm1,
      "*": "pollutant_*",
    }
  # The former service wrote CSV, with an offset in each time.
  - headings: [SamplingPoint, AirPollutant, Concentration, DatetimeBegin]
    time_column: DatetimeBegin
    station_column: SamplingPoint
    variable_column: AirPollutant
  - headings: [AirQualityStation, AirPollutant, Concentration, DatetimeBegin]
    time_column: DatetimeBegin
    station_column: AirQualityStation
    variable_column: AirPollutant
