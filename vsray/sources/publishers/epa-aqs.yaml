# The US EPA's Air Quality System: its files of hours and days, and the answers of its API. The POC
# tells apart the instruments that measure one pollutant at a site.
running_total: none
columns: {
  PM2.5 - Local Conditions: pm25, PM10 Total 0-10um STP: pm10, Oxides of nitrogen (NOx): nox,
  Outdoor Temperature: temperature, Barometric pressure: pressure,
  Wind Speed - Resultant: wind_speed, Wind Direction - Resultant: wind_direction,
}
layouts:
  - headings: [State Code, County Code, Site Num, POC, Date GMT, Time GMT, Sample Measurement]
    time_column: [Date GMT, Time GMT]
    station_column: &site "{State Code:02d}{County Code:03d}{Site Num:04d}-{POC:d}"
  - headings: [state_code, county_code, site_number, poc, date_gmt, time_gmt, sample_measurement]
    time_column: [date_gmt, time_gmt]
    station_column: "{state_code:02d}{county_code:03d}{site_number:04d}-{poc:d}"
  - headings: [State Code, County Code, Site Num, POC, Date Local, Arithmetic Mean]
    time_column: Date Local
    station_column: *site
    value_column: Arithmetic Mean
  - headings: [site_id, poc, date_gmt, time_gmt, sample_measurement]
    time_column: [date_gmt, time_gmt]
    station_column: "{site_id:09d}-{poc:d}"
  - headings: [site_id, date_gmt, time_gmt, sample_measurement]
    time_column: [date_gmt, time_gmt]
    station_column: "{site_id:09d}"
date_order: mdy
