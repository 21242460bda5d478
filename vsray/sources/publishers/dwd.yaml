# The station archives of the Deutscher Wetterdienst. The columns QN_* give the stage of checking,
# not a verdict on a value, and are left out.
headings: [STATIONS_ID, MESS_DATUM]
timezone: UTC
time_column: MESS_DATUM
station_column: "{STATIONS_ID:05d}"
running_total: none
ending_variables: [precipitation, wind_gust]
columns: {
  TT_TU: temperature, TT: temperature, TT_10: temperature, TT_STD: temperature, TMK: temperature,
  RF_TU: humidity, RF_10: humidity, RF_STD: humidity, UPM: humidity,
  TD: dew_point, TD_10: dew_point, TD_STD: dew_point,
  P0: pressure, PP_10: pressure, P_STD: pressure, PM: pressure, P: sea_level_pressure,
  F: wind_speed, FF: wind_speed, FF_10: wind_speed, FM: wind_speed,
  FX: wind_gust, FX_10: wind_gust, FX_911: wind_gust,
  D: wind_direction, DD: wind_direction, DD_10: wind_direction,
  R1: precipitation, RWS_10: precipitation, RS: precipitation, RSK: precipitation,
  V_VV: visibility, "QN*": "", eor: "",
}
unit: {visibility: m, "": standard}
layouts:
  # Until 2000, the files with a step of minutes were in Central European Time.
  - any_row: {MESS_DATUM: '19\d{10}'}
    headings: [STATIONS_ID, MESS_DATUM, "*_10"]
    timezone: UTC+01:00
  - {}
