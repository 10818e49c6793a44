//! Which folder a record goes to, in Hive's layout: `date=2025-03-01/hour=13/zone=north/`.

use std::fmt::Write;

use serde::Serialize;
use serde_json::Value;
use stream_operators::Millis;
use stream_operators::batch::NO_TIME;
use stream_operators::log::warn;

use super::field_value::field_of;
use crate::hive::{self, NO_VALUE};
use crate::output::outlet::Partition;
use crate::shape::Shape;
use crate::timestamp::utc_clock;

/// File systems allow no longer name.
const LONGEST_NAME: usize = 255;
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Debug, Default)]
pub(in crate::output) struct Partitions {
    pub period: Option<Millis>,
    pub fields: Vec<String>,
}

impl Partitions {
    pub fn is_empty(&self) -> bool {
        self.period.is_none() && self.fields.is_empty()
    }

    fn time_names(&self) -> &'static [&'static str] {
        let count =
            self.period.map_or(0, |period| 1 + usize::from(period.get() < DAY) + usize::from(period.get() < HOUR));
        &["date", "hour", "minute"][..count]
    }

    /// Refuses what cannot work for records of this shape.
    pub fn check(&self, shape: &Shape) -> Result<(), String> {
        let divides = |period: i64, unit: i64, whole: i64| period > 0 && period % unit == 0 && whole % period == 0;
        if let Some(period) = self.period.filter(|it| !divides(it.get(), HOUR, DAY) && !divides(it.get(), MINUTE, HOUR))
        {
            let choices = "minutes that divide an hour, hours that divide a day, or 1d";
            return Err(format!("`partition_by_time` takes {choices}, and not {period}"));
        }
        for (index, name) in self.fields.iter().enumerate() {
            if self.fields[..index].contains(name) || self.time_names().contains(&name.as_str()) {
                return Err(format!(
                    "two levels of its folders would be called `{name}`; drop one, or rename the field"
                ));
            }
            check_field(name, shape)?;
        }
        Ok(())
    }

    pub fn warn_of_hidden_fields(&self, shape: &Shape) {
        let Shape::Struct(fields) = shape else { return };
        for name in self.time_names().iter().filter(|name| fields.iter().any(|field| field.is_called(name))) {
            warn(&format!(
                "the records have a field `{name}`, and `partition_by_time` makes folders `{name}=..`; DuckDB, Spark and \
                 pyarrow take the folder's value for the field's, or refuse the files, so rename the field"
            ));
        }
    }

    /// Puts the record's folder in place of the last one's.
    pub fn find<T: Serialize>(&self, record: &T, time: i64, last: &mut Partition) -> Result<(), String> {
        if let Some(period) = self.period {
            if time == NO_TIME {
                return Err("`partition_by_time` needs event time; add `watermarks(..)` ahead of it".to_owned());
            }
            let start = time.saturating_sub(time.rem_euclid(period.get()));
            if last.start.replace(start) != Some(start) {
                last.path = self.time_path(start)?;
                last.time_length = last.path.len();
            }
        }
        last.path.truncate(last.time_length);
        self.fields.iter().try_for_each(|name| add_step(name, field_of(record, name)?, &mut last.path))
    }

    fn time_path(&self, start: i64) -> Result<String, String> {
        let clock = utc_clock(start).ok_or_else(|| format!("the event time {start} is in no year from 0 to 9999"))?;
        let values = [clock.date().to_string(), format!("{:02}", clock.hour()), format!("{:02}", clock.minute())];
        Ok(self.time_names().iter().zip(values).map(|(name, value)| format!("{name}={value}/")).collect())
    }
}

fn check_field(name: &str, shape: &Shape) -> Result<(), String> {
    let fields = match shape {
        Shape::Struct(fields) => fields,
        Shape::Any | Shape::Map(..) | Shape::Enum(_) => return Ok(()),
        _ => return Err(format!("`partition_by({name:?})` needs records with named fields, and these are {shape}")),
    };
    match fields.iter().find(|field| field.is_called(name)).map(|field| field.shape.present()) {
        Some(Shape::Text | Shape::Integer { .. } | Shape::Bool | Shape::Time | Shape::Enum(_) | Shape::Any) => Ok(()),
        Some(shape) => Err(cannot_name(name, shape)),
        None => {
            let names: Vec<_> = fields.iter().flat_map(|field| &field.names).collect();
            Err(format!("`partition_by` names the field {name:?}, and the records have only {names:?}"))
        }
    }
}

fn cannot_name(field: &str, found: impl std::fmt::Display) -> String {
    format!("a folder is named after text, a whole number, a `bool` or a time, and the field `{field}` is {found}")
}

fn add_step(name: &str, value: Value, path: &mut String) -> Result<(), String> {
    let start = path.len();
    hive::escape_name(name, path);
    path.push('=');
    match value {
        Value::Null => path.push_str(NO_VALUE),
        Value::String(text) => hive::escape_value(&text, path),
        Value::Bool(_) | Value::Number(_) => write!(path, "{value}").map_err(|error| error.to_string())?,
        Value::Array(_) | Value::Object(_) => return Err(cannot_name(name, "a list, a map or a struct")),
    }
    if path.len() - start > LONGEST_NAME {
        let (start, advice) =
            (crate::input::excerpt(&path.as_bytes()[start..], 0), "shorten it, or partition by another");
        return Err(format!(
            "the field `{name}` makes a folder's name of over {LONGEST_NAME} bytes, `{start}`; {advice}"
        ));
    }
    path.push('/');
    Ok(())
}
