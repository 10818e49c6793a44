//! Parquet files. The `parquet` crate reads and writes columns, and these modules match those to a record's type.

mod read;
mod write;

pub use self::read::{ParquetSource, parquet_files};
pub use self::write::{ParquetOutput, write_parquet};

#[derive(Debug, thiserror::Error)]
#[error("{}{reason}", if .column.is_empty() { String::new() } else { format!("column `{}`: ", .column) })]
struct BadValue {
    /// Such as `address.city`.
    column: String,
    reason: String,
    /// The type wants a field that the file lacks.
    lacks_field: bool,
}

/// Boxed, since every value is returned beside one.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Misfit(Box<BadValue>);

impl Misfit {
    #[cold]
    fn new(reason: impl ToString) -> Self {
        Self(Box::new(BadValue { column: String::new(), reason: reason.to_string(), lacks_field: false }))
    }

    #[cold]
    fn within(mut self, name: &str) -> Self {
        self.0.column = if self.0.column.is_empty() { name.to_owned() } else { format!("{name}.{}", self.0.column) };
        self
    }
}

impl serde::ser::Error for Misfit {
    fn custom<T: std::fmt::Display>(reason: T) -> Self {
        Self::new(reason)
    }
}

impl serde::de::Error for Misfit {
    fn custom<T: std::fmt::Display>(reason: T) -> Self {
        Self::new(reason)
    }

    fn missing_field(field: &'static str) -> Self {
        let mut misfit =
            Self::new("the file has no such column; make the field an `Option`, or rename it").within(field);
        misfit.0.lacks_field = true;
        misfit
    }
}
