//! Reads a table's rows, and then its changes by logical replication.

mod change;
mod columns;
mod fetcher;
mod first_rows;
mod origin;
mod outlet;
mod pgoutput;
mod position;
mod queue;
mod reader;
mod stream;
mod value;

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use stream_connectors::shape::Shape;
use stream_operators::{BoxError, Millis, OutputTag, Record, Rejected, Source, Split, lock, log};

pub use self::change::{Change, ChangeKind};
use self::origin::{Origin, cannot_go_on, check_slot};
use self::position::PostgresPosition;
use self::reader::{Hold, PostgresReader};
use crate::client::Server;

/// Gives the rows that a table of PostgreSQL has, and then each change to it, in the order of their commits. A field
/// of `T` is read from the column of its name.
///
/// `url` and `table` are as for [`postgres_sink`](crate::postgres_sink). The server needs `wal_level = logical`, and the
/// table `REPLICA IDENTITY FULL`.
///
/// The first start waits for open transactions that have written. Event time waits until all existing rows are read, so
/// `watermarks` can use a column's time; use [`Change::time`] if old rows get updated. The job fails if the table, or a
/// column that `T` reads, is dropped or renamed.
///
/// Without checkpoints, the replication slot ends with its connection, and so does the job. A job that starts anew in
/// the same checkpoint folder replaces its old slot.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # use stream_dsl_postgres::postgres_changes;
/// # let Ok(server) = std::env::var("POSTGRES_TEST_URL") else {
/// #     assert!(std::env::var_os("STREAM_DSL_NEEDS_TOOLS").is_none(), "run this under .ci/postgres");
/// #     return Ok(eprintln!("skipped: there is no PostgreSQL; run this under .ci/postgres"));
/// # };
/// # let url = format!("{server}/postgres");
/// # let sql = |statements: &str| {
/// #     let mut psql = std::process::Command::new(std::env::var("POSTGRES_TEST_PROGRAMS").unwrap() + "/psql");
/// #     String::from_utf8(psql.args(["-XqAt", &url, "-c", statements]).output().unwrap().stdout).unwrap()
/// # };
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Order {
///     status: String,
/// }
///
/// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
/// sql("CREATE TABLE orders (status text); ALTER TABLE orders REPLICA IDENTITY FULL");
/// sql("INSERT INTO orders VALUES ('open')");
/// let orders = postgres_changes::<Order>(&url, "orders").slot("orders").timeout(Millis::minutes(1)).rejects_to(BAD);
/// let (sender, statuses) = std::sync::mpsc::channel();
/// let job = stream_job! {
///     let changes = source(orders);
///     changes |> flat_map(|change| change.after) |> for_each(move |order| sender.send(order.status).unwrap());
///     changes |> side_output(BAD) |> print();
/// };
/// let running = job.spawn()?;
/// assert_eq!(statuses.recv()?, "open");
/// sql("UPDATE orders SET status = 'paid'");
/// assert_eq!(statuses.recv()?, "paid");
/// running.stop()?;
/// # Ok::<(), BoxError>(())
/// ```
pub fn postgres_changes<T: Record>(url: impl AsRef<str>, table: impl Into<String>) -> PostgresChanges<T> {
    PostgresChanges {
        origin: Origin { server: Server::new(url.as_ref()), table: table.into(), shape: Shape::of::<T>() },
        slot: None,
        rejects: None,
        // A source that wraps this one does not pass the place on, and the job may well have checkpoints.
        place: Mutex::new(Some(String::new())),
        lasting_slot: Mutex::default(),
        hold: Arc::default(),
        records: PhantomData,
    }
}

/// The source that [`postgres_changes`] makes.
pub struct PostgresChanges<T> {
    origin: Origin,
    slot: Option<String>,
    rejects: Option<OutputTag<Rejected>>,
    /// Where the job has its checkpoints, if it has any.
    place: Mutex<Option<String>>,
    /// The slot that stays when the job ends.
    lasting_slot: Mutex<Option<String>>,
    hold: Arc<Hold>,
    records: PhantomData<fn() -> T>,
}

impl<T> PostgresChanges<T> {
    /// The name of the replication slot that a job makes when it starts from nothing. It replaces one of that name which
    /// nobody is reading. The default comes from the table, the program and its checkpoint folder.
    ///
    /// [`postgres_changes`] has an example.
    #[must_use]
    pub fn slot(self, name: impl Into<String>) -> Self {
        Self { slot: Some(name.into()), ..self }
    }

    /// A change whose row is not a `T`, as for a NULL, goes to this side output and does not fail the job.
    ///
    /// [`postgres_changes`] has an example.
    #[must_use]
    pub fn rejects_to(self, tag: OutputTag<Rejected>) -> Self {
        Self { rejects: Some(tag), ..self }
    }

    /// How long the server may be silent or out of reach before the job fails. The default is 30 s.
    ///
    /// [`postgres_changes`] has an example.
    #[must_use]
    pub fn timeout(mut self, timeout: impl Into<Millis>) -> Self {
        self.origin.server = self.origin.server.with_timeout(timeout.into());
        self
    }
}

impl<T: Record> Source for PostgresChanges<T> {
    type Record = Change<T>;
    type Position = PostgresPosition;
    type Reader = PostgresReader<T>;

    fn name(&self) -> String {
        format!("Postgres {}", self.origin.table)
    }

    fn is_bounded(&self) -> bool {
        false
    }

    /// Only one subtask reads. But the stages behind it are then chained to it, where a rebalance would mix up the
    /// changes of a row.
    fn is_parallel(&self) -> bool {
        true
    }

    fn splits(&self, _: usize) -> Result<Vec<Split<PostgresPosition>>, BoxError> {
        let position = self.origin.start(self.slot.as_deref(), lock(&self.place).as_deref())?;
        *lock(&self.lasting_slot) = (!position.is_temporary).then(|| position.slot.clone());
        Ok(vec![
            Split::new("changes", PostgresPosition(Some(position))),
            Split::new("first rows", PostgresPosition(None)),
        ])
    }

    fn resume(
        &self,
        mut saved: Vec<Split<PostgresPosition>>,
        parallelism: usize,
    ) -> Result<Vec<Split<PostgresPosition>>, BoxError> {
        let Some(position) = saved.iter_mut().find_map(|split| split.position.0.as_mut().filter(|it| !it.is_fresh()))
        else {
            return self.splits(parallelism);
        };
        if position.is_temporary {
            return Err(cannot_go_on(
                "the job that saved this had no checkpoint folder, and its slot has ended with it".into(),
            ));
        }
        self.origin.server.persist(|connection| {
            self.origin.describe_again(position, connection)?;
            check_slot(position, connection)
        })?;
        *lock(&self.lasting_slot) = Some(position.slot.clone());
        position.acknowledges_at_once = lock(&self.place).is_none();
        Ok(saved)
    }

    fn open(&self, split: Split<PostgresPosition>, waker: Waker) -> Result<Self::Reader, BoxError> {
        let hold = self.hold.clone();
        match split.position.0 {
            Some(position) => {
                PostgresReader::reading(hold, waker, self.origin.clone(), position, self.rejects.is_some())
            }
            None => Ok(PostgresReader::holding(hold, waker)),
        }
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    fn close(&self) {
        if let Some(slot) = lock(&self.lasting_slot).take() {
            log::tell(&format!(
                "PostgreSQL keeps its log for this job until the disk is full; if the job will not go on, run \
                 `SELECT pg_drop_replication_slot('{slot}')`"
            ));
        }
    }

    fn kept_in(&self, place: Option<&str>) {
        *lock(&self.place) = place.map(str::to_owned);
    }

    fn is_hold(&self, position: &PostgresPosition) -> bool {
        position.0.is_none()
    }
}

impl<T> fmt::Debug for PostgresChanges<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Origin { server, table, .. } = &self.origin;
        f.debug_struct("PostgresChanges")
            .field("server", server)
            .field("table", table)
            .field("slot", &self.slot)
            .finish()
    }
}
