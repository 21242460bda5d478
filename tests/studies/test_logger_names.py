"""A series that began under a logger's own field name goes on under it."""

import vsray

HEADER = "TOA5,Mast,CR1000\nTIMESTAMP,AirTC_Avg\nTS,Deg C\n,Avg\n"


def test_a_dataset_keeps_the_field_name_that_it_has(store, tmp_path):
    for day in (1, 2):
        records = f"2023-01-0{day} 01:00:00,{day}\n2023-01-0{day} 02:00:00,{day}\n"
        (tmp_path / f"{day}.dat").write_text(HEADER + records)
    vsray.ingest("mast", tmp_path / "1.dat", columns="AirTC_Avg=AirTC_Avg")
    vsray.ingest("mast", tmp_path / "2.dat")
    vsray.export("mast", variable="AirTC_Avg", output=tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()[1:]
    assert [line.split(",")[3] for line in lines] == ["1", "1", "2", "2"]
