# The city of Madrid's daily noise: LAeq and five percentile levels, for the whole day (T), the
# daytime (D), the evening (E) and the night (N). Some releases have a header, in varying words.
line: >-
  (?ix) \A ( ( .*laeq.* | [^;\n]*(;[^;\n]*){0,4} ) \n )*
  \d{1,3}(\.0)? ; \d\D?\d{3}(\.0)? (;\d\d?(\.0)?){2} ; [TDEN] (;[\d.,]*){1,6} $
header: [station, year, month, day, period, LAeq, L01, L10, L50, L90, L99]
timezone: Europe/Madrid
holidays: ES-MD
station_column: "{station:d}"
variable_column: period
across: variables
columns: {
  T LAeq: noise, T L01: noise_l01, T L10: noise_l10, T L50: noise_l50, T L90: noise_l90,
  T L99: noise_l99,
  D LAeq: noise_day, D L01: noise_day_l01, D L10: noise_day_l10, D L50: noise_day_l50,
  D L90: noise_day_l90, D L99: noise_day_l99,
  E LAeq: noise_evening, E L01: noise_evening_l01, E L10: noise_evening_l10,
  E L50: noise_evening_l50, E L90: noise_evening_l90, E L99: noise_evening_l99,
  N LAeq: noise_night, N L01: noise_night_l01, N L10: noise_night_l10, N L50: noise_night_l50,
  N L90: noise_night_l90, N L99: noise_night_l99,
}
unit: standard
