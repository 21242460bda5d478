# The US EPA's daily downloads. The POC tells apart the instruments at a site.
time_column: Date
date_order: mdy
station_column: "{Site ID:09d}-{POC:d}"
columns: {
  Daily Mean PM2.5 Concentration: pm25, Daily Mean PM10 Concentration: pm10,
  Daily Max 8-hour Ozone Concentration: o3, Daily Max 8-hour CO Concentration: co,
  Daily Max 1-hour NO2 Concentration: no2, Daily Max 1-hour SO2 Concentration: so2,
  "Daily * Concentration": "*", "*": "",
}
layouts:
  - headings: [Date, Site ID, POC, "Daily Max * Concentration"]
    note: &highest Each value is the day's highest mean over 1 or 8 hours, not the day's mean.
  - headings: [Date, Site ID, POC, "Daily * Concentration"]
  - headings: [Date, AQS_SITE_ID, POC, "Daily Max * Concentration"]
    station_column: &site "{AQS_SITE_ID:09d}-{POC:d}"
    note: *highest
  - headings: [Date, AQS_SITE_ID, POC, "Daily * Concentration"]
    station_column: *site
