# The Comunidad de Madrid's hourly air and weather. It has the city's columns, but numbers the
# stations anew in each town. The city is town 79.
like: madrid-hourly
headings: [provincia, municipio, estacion, magnitud, ano, mes, dia, h01, v01, h02, v02]
any_row: {municipio: '(?!0*79\b)\d+(\.0)?'}
station_column: "{provincia:02d}{municipio:03d}{estacion:03d}"
flags: {T: ok}  # not validated yet
columns: {11: pm1, 22: black_carbon, 431: mp_xylene}
