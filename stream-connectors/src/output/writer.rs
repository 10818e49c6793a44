//! Renders records, and hands them to an outlet.

use serde::Serialize;
use stream_operators::batch::NO_TIME;
use stream_operators::sink::JobView;
use stream_operators::{BoxError, Promise, SinkWriter};

use super::format::{Format, Render};
use super::outlet::{Outlet, Partition};
use super::parts::Partitions;
use crate::opaque_debug::opaque_debug;

pub struct LineWriter<F> {
    format: F,
    lines: Vec<u8>,
    outlet: Box<dyn Outlet>,
    partitions: Partitions,
    /// That of `lines`.
    partition: Partition,
}

opaque_debug!(LineWriter<F>);

impl<F: Format> LineWriter<F> {
    pub(super) fn new(format: F, outlet: Box<dyn Outlet>, partitions: Partitions) -> Self {
        Self { format, lines: Vec::new(), outlet, partitions, partition: Partition::default() }
    }

    fn drain(&mut self) -> Result<(), BoxError> {
        if !self.lines.is_empty() {
            self.outlet.write(&self.partition, self.format.header(), &self.lines)?;
            self.lines.clear();
        }
        Ok(())
    }

    #[inline]
    fn render<T>(&mut self, record: &T) -> Result<(), BoxError>
    where
        F: Render<T>,
    {
        self.format.render(record, &mut self.lines)?;
        if F::SEAL.is_none() {
            self.lines.push(b'\n');
        }
        Ok(())
    }
}

impl<T: Serialize, F: Render<T>> SinkWriter<T> for LineWriter<F> {
    fn write(&mut self, records: Vec<T>) -> Result<(), BoxError> {
        self.write_at(records, &[])
    }

    fn write_at(&mut self, records: Vec<T>, times: &[i64]) -> Result<(), BoxError> {
        if !self.partitions.is_empty() {
            // The next record may belong to another folder, so each goes to the outlet alone.
            for (index, record) in records.into_iter().enumerate() {
                self.partitions.find(&record, times.get(index).copied().unwrap_or(NO_TIME), &mut self.partition)?;
                self.render(&record)?;
                self.drain()?;
            }
            return Ok(());
        }
        let mut wanted = self.outlet.wanted();
        for record in records {
            self.render(&record)?;
            if self.lines.len() >= wanted {
                self.drain()?;
                wanted = self.outlet.wanted();
            }
        }
        Ok(())
    }

    fn attach(&mut self, job: JobView) {
        self.outlet.attach(job);
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.drain()
    }

    fn input_ended(&mut self) -> Result<(), BoxError> {
        self.outlet.input_ended();
        Ok(())
    }

    fn prepare(&mut self) -> Result<Option<Promise>, BoxError> {
        self.drain()?;
        self.outlet.prepare(self.format.header())
    }

    fn commit(&mut self, promise: Promise) -> Result<(), BoxError> {
        self.outlet.commit(&promise)
    }
}
