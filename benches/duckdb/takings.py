"""The tutorial's job in DuckDB. It takes a task and prints an outcome, as the other contestants do."""

import json
import sys
import time

import duckdb  # type: ignore[import-not-found,unused-ignore]

# With the columns given, DuckDB spends no time on guessing them.
CSV = """read_csv($file, header = true, auto_detect = false, columns = {
    id: 'UBIGINT', time: 'TIMESTAMP', shop: 'VARCHAR', customer: 'VARCHAR', item: 'VARCHAR', cents: 'UBIGINT'})"""
JSON_LINES = """read_json($file, format = 'newline_delimited', columns = {
    time: 'TIMESTAMP', shop: 'VARCHAR', cents: 'UBIGINT'})"""
READERS = {"Csv": CSV, "JsonLines": JSON_LINES, "Parquet": "read_parquet($file)"}


def main() -> None:
    task = json.loads(sys.argv[-1])
    connection = duckdb.connect(
        config={
            "threads": task["workers"],
            "preserve_insertion_order": "Convert" in task["work"],
            "autoinstall_known_extensions": False,
        }
    )
    statement, parameters = statement_of(task["work"])
    started = time.perf_counter_ns()
    connection.execute(statement, parameters)
    seconds, nanos = divmod(time.perf_counter_ns() - started, 1_000_000_000)
    print(
        json.dumps(
            {"elapsed": {"secs": seconds, "nanos": nanos}, "peak_bytes": peak_bytes()}
        )
    )


def statement_of(work: dict[str, dict[str, str]]) -> tuple[str, dict[str, str]]:
    if convert := work.get("Convert"):
        paths = {"file": convert["from"], "output": convert["to"]}
        return f"COPY (FROM {CSV}) TO $output (FORMAT parquet)", paths
    sales = work["Sales"]
    query = f"""
        SELECT strftime(hour, '%Y-%m-%dT%H:%M:%S.000Z') AS hour, shop, cents FROM (
            SELECT date_trunc('hour', time) AS hour, shop, sum(cents) AS cents
            FROM {READERS[sales["format"]]} GROUP BY ALL)"""
    paths = {"file": sales["file"], "output": sales["output"]}
    return f"COPY ({query}) TO $output (HEADER)", paths


def peak_bytes() -> int | None:
    try:
        with open("/proc/self/status") as status:
            return next(
                int(line.split()[1]) * 1024
                for line in status
                if line.startswith("VmHWM:")
            )
    except OSError:
        return None


if __name__ == "__main__":
    main()
