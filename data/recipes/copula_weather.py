"""Write the copula lessons' weather table from seattle-weather.csv in vega-datasets 0.9.0.

python data/recipes/copula_weather.py SEATTLE_WEATHER_CSV
"""

import csv
from datetime import datetime
from pathlib import Path

import typer

from helpers.copulas.datasets import WEATHER_FILE

COLUMNS = {"high": "temp_max", "low": "temp_min", "rain": "precipitation", "wind": "wind"}


def main(seattle_weather_csv: Path) -> None:
    lines = [",".join(["year", "day", *COLUMNS])]
    for row in csv.DictReader(seattle_weather_csv.read_text("utf-8").splitlines()):
        date = datetime.strptime(row["date"], "%Y/%m/%d").timetuple()
        values = [date.tm_year, date.tm_yday, *(row[name] for name in COLUMNS.values())]
        lines.append(",".join(map(str, values)))
    WEATHER_FILE.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    typer.run(main)
