# Counts from SCATS traffic signals, as Victoria publishes them: a row per detector or approach and
# day, with 96 quarters of an hour. The times are local, so give --timezone.
across: times
date_order: dmy
columns: {value: traffic_flow}
unit: {traffic_flow: veh/15min}
running_total: none
layouts:
  - headings: [NB_SCATS_SITE, QT_INTERVAL_COUNT, NB_DETECTOR, V00, V95]
    time_column: QT_INTERVAL_COUNT
    station_column: "{NB_SCATS_SITE:d}-{NB_DETECTOR:d}"
  # Two approaches of one site may have the same description.
  - headings: [SCATS Number, Location, HF VicRoads Internal, Date, V00, V95]
    time_column: Date
    station_column: "{SCATS Number:d}-{Location}-{HF VicRoads Internal}"
  - headings: [SCATS Number, Location, Date, V00, V95]
    time_column: Date
    station_column: "{SCATS Number:d}-{Location}"
  - {headings: [SCATS Number, Date, V00, V95], time_column: Date, station_column: SCATS Number}
