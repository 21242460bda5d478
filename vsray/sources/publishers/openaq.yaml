# OpenAQ's downloads and archive files: long, with units and positions.
station_column: location_id
hour_ending: true
layouts:
  - {headings: [location_id, parameter, value, datetimeUtc], time_column: datetimeUtc}
  - {headings: [location_id, parameter, value, datetime, sensors_id], time_column: datetime}
