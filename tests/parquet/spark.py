"""Writes the folder `spark` with Spark's default settings. It needs `pip install pyspark` and Java."""

import os
from pathlib import Path

from pyspark.sql import SparkSession  # type: ignore[import-not-found,unused-ignore]

ROWS = """
SELECT * FROM VALUES
    (1, 'north', TIMESTAMP '2024-03-01 12:00:00.123456Z', DATE '2024-03-01', 12.50BD, array('a', NULL),
        named_struct('city', 'Oslo', 'zip', 150S), map('k', 1.5D)),
    (2, 'a/b c', TIMESTAMP '9999-12-30 00:00:00Z', NULL, -0.05BD, array(), NULL, map()),
    (3, NULL, TIMESTAMP '1969-12-31 23:59:59.9995Z', NULL, NULL, NULL, named_struct('city', 'Rome', 'zip', NULL), NULL)
    AS rows(id, zone, at, day, price, tags, address, scores)
"""


def main() -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False)
    rows = builder.getOrCreate().sql(ROWS)
    rows.write.partitionBy("zone").parquet(
        str(Path(__file__).parent / "spark"), mode="overwrite"
    )


if __name__ == "__main__":
    main()
