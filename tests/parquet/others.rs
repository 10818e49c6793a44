use std::io::Write;
use std::process::Command;

use crate::support::Folder;

const IMPORTS: &str = "
import datetime as dt, uuid
from decimal import Decimal
import duckdb, pyarrow as pa, pyarrow.parquet as pq
db = duckdb.connect(config={'autoinstall_known_extensions': False})
def write(name, columns, **options): pq.write_table(pa.table(columns), name, **options)
";

/// Runs Python in the folder. It returns `false`, with a word of that, on a machine without pyarrow and DuckDB.
#[must_use]
#[track_caller]
pub fn python(folder: &Folder, code: &str) -> bool {
    let code: String =
        code.lines().map(|line| format!("{}\n", line.strip_prefix("        ").unwrap_or(line))).collect();
    let output =
        Command::new("python3").current_dir(folder.path("")).arg("-c").arg(IMPORTS.to_owned() + &code).output();
    let errors = output.as_ref().map_or("No module named".into(), |output| String::from_utf8_lossy(&output.stderr));
    if errors.contains("No module named") && std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none() {
        // Past the test runner, which would hide it.
        std::io::stderr().write_all(b"skipped: there is no python3 with pyarrow and duckdb\n").unwrap();
        return false;
    }
    assert!(output.as_ref().is_ok_and(|output| output.status.success()), "{errors}");
    true
}
