//! Writes records to a table, each once.
//!
//! No transaction is open at a checkpoint. The rows themselves go into it, as a numbered parcel, and are written once
//! it is complete. There is one writer, so upserts keep their order and never wait for each other's locks.

mod cell;
mod courier;
mod insert;
mod layout;
mod markers;
mod numeric;
mod parcel;
mod row;
mod serializing;
mod writer;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::sync::Mutex;

use stream_connectors::shape::Shape;
use stream_operators::codec::Bytes;
use stream_operators::sink::JobView;
use stream_operators::{
    BoxError, Millis, OutputTag, Promise, Record, Rejected, ResumedFrom, Sink, StateMismatch, Subtask, lock,
};

use self::courier::{Claim, Courier, check_mark};
use self::markers::Marker;
use self::parcel::{Parcel, Target};
use self::row::Mapping;
use self::writer::PostgresWriter;
use crate::client::{Connection, Server};
use crate::table::Table;

/// Appends records to a table of PostgreSQL, each exactly once. A field goes to the column of its name.
///
/// `url` is `postgres://user:password@host:5432/database`, perhaps with libpq's `?sslmode=..`. `table` is the table's
/// exact name, or `schema.table`.
///
/// The URL may also have `sslrootcert`, `sslcert`, `sslkey`, `channel_binding`, `options`, `application_name` and
/// `connect_timeout`. A domain counts as its base type.
///
/// There is one writer at any parallelism. It asks for an early checkpoint once 8 MB of rows are waiting. After a
/// restore of an older checkpoint, upserts are made again.
///
/// ```
/// # use stream_dsl::prelude::*;
/// # use stream_dsl_postgres::postgres_sink;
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
/// struct Sale {
///     shop: char,
///     cents: i64,
/// }
///
/// const BAD: OutputTag<Rejected> = OutputTag::new("bad");
/// sql("CREATE TABLE totals (shop text PRIMARY KEY, cents bigint CHECK (cents > 0))");
/// let sales = [('a', 1), ('a', 2), ('b', -1)].map(|(shop, cents)| Sale { shop, cents });
/// let totals = postgres_sink(&url, "totals").upsert_on(["shop"]).timeout(Millis::minutes(1)).rejects_to(BAD);
/// let bad = Collected::new();
/// let job = stream_job! {
///     source(elements(sales)) |> key_by(.shop) |> sum(.cents) |> sink(totals) |> side_output(BAD) |> collect_into(&bad)
/// };
/// job.execute()?;
/// assert_eq!(sql("TABLE totals"), "a|3\n");
/// assert_eq!(bad.take().len(), 1);
/// # Ok::<(), BoxError>(())
/// ```
pub fn postgres_sink(url: impl AsRef<str>, table: impl Into<String>) -> PostgresSink {
    PostgresSink {
        server: Server::new(url.as_ref()),
        table: table.into(),
        keys: None,
        rejects: None,
        recovered: Mutex::default(),
    }
}

/// The sink that [`postgres_sink`] makes.
pub struct PostgresSink {
    server: Server,
    table: String,
    keys: Option<Vec<String>>,
    rejects: Option<OutputTag<Rejected>>,
    recovered: Mutex<Option<Recovered>>,
}

/// What `recover` leaves for the writer, which is in the same process.
struct Recovered {
    claim: Claim,
    rejects: Vec<Rejected>,
    is_unsaved: bool,
}

impl PostgresSink {
    /// A record replaces the row that has the same values in these columns, if there is one. The table needs a primary
    /// key or a unique index on them.
    ///
    /// [`postgres_sink`] has an example.
    #[must_use]
    pub fn upsert_on(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// A record that the table refuses, as for a constraint, goes to this side output and does not fail the job.
    ///
    /// [`postgres_sink`] has an example.
    #[must_use]
    pub fn rejects_to(self, tag: OutputTag<Rejected>) -> Self {
        Self { rejects: Some(tag), ..self }
    }

    /// How long the server may be silent or out of reach before the job fails. The default is 30 s.
    ///
    /// [`postgres_sink`] has an example.
    #[must_use]
    pub fn timeout(self, timeout: impl Into<Millis>) -> Self {
        Self { server: self.server.with_timeout(timeout.into()), ..self }
    }

    fn layout<T: Record>(&self, connection: &mut Connection) -> Result<(Target, Vec<Mapping>), BoxError> {
        if self.keys.as_ref().is_some_and(Vec::is_empty) {
            return Err("`upsert_on` needs at least one column".into());
        }
        let keys = self.keys.clone().unwrap_or_default();
        let mut target = Target { table: self.table.clone(), columns: Vec::new(), keys };
        let mappings = match Shape::written::<T>() {
            Shape::Struct(fields) => layout::match_fields(fields, &mut target, connection)?,
            Shape::Any | Shape::Map(..) => Vec::new(),
            shape => {
                return Err(format!("a row needs named fields, and the record is {shape}; map it to a struct").into());
            }
        };
        Ok((target, mappings))
    }

    fn courier(&self, claim: Claim) -> Courier {
        Courier { server: self.server.clone(), claim, keeps_rejects: self.rejects.is_some(), connection: None }
    }
}

fn parcels(promises: &[Promise]) -> Result<Vec<Parcel>, BoxError> {
    let parcels = promises.iter().map(Promise::read).collect::<Result<_, _>>();
    parcels.map_err(|_| StateMismatch::new("the checkpoint has the state of another kind of sink").into())
}

impl<T: Record> Sink<T> for PostgresSink {
    type Writer = PostgresWriter<T>;

    fn name(&self) -> String {
        format!("Postgres {}", self.table)
    }

    fn is_parallel(&self) -> bool {
        false
    }

    fn makes_promises(&self) -> bool {
        true
    }

    fn rejects(&self) -> Option<OutputTag<Rejected>> {
        self.rejects
    }

    fn begin(&self) -> Result<Option<Promise>, BoxError> {
        let mut connection = self.server.connect()?;
        let (target, _) = self.layout::<T>(&mut connection)?;
        let job = (RandomState::new().hash_one(()) >> 1).cast_signed();
        let table = Table::find(&self.table, &mut connection)?;
        Marker::beside(&table, job).check_rights(&table, &mut connection)?;
        Promise::new(&Parcel { job, number: 0, first_in_checkpoint: 0, target, rows: Bytes::default() }).map(Some)
    }

    fn check_promises(&self, promises: &[Promise], from: ResumedFrom) -> Result<(), BoxError> {
        let parcels = parcels(promises)?;
        let Some(first) = parcels.first() else { return Ok(()) };
        if first.target.table != self.table {
            let (then, now) = (&first.target.table, &self.table);
            return Err(StateMismatch::new(format!("it wrote the table {then:?}, and now has {now:?}")).into());
        }
        if from == ResumedFrom::Finished {
            return Ok(());
        }
        self.server.persist(|connection| {
            self.layout::<T>(connection)?;
            let table = Table::find(&self.table, connection)?;
            check_mark(Marker::beside(&table, first.job).read(connection)?.as_ref(), &parcels, &table)
        })
    }

    fn recover(&self, promises: &[Promise]) -> Result<(), BoxError> {
        let parcels = parcels(promises)?;
        let claim = self.server.persist(|it| Claim::take(&parcels, &Table::find(&self.table, it)?, it))?;
        let (mut courier, mut rejects) = (self.courier(claim), Vec::new());
        for parcel in &parcels {
            rejects.extend(courier.deliver(parcel)?);
        }
        let is_unsaved = promises.iter().any(Promise::is_unsaved);
        *lock(&self.recovered) = Some(Recovered { claim: courier.claim, rejects, is_unsaved });
        Ok(())
    }

    fn open(&self, _: Subtask) -> Result<Self::Writer, BoxError> {
        let (target, mappings) = self.server.persist(|connection| self.layout::<T>(connection))?;
        let mut recovered = lock(&self.recovered);
        let recovered = recovered.as_mut().ok_or("it was opened before `Sink::recover`")?;
        Ok(PostgresWriter {
            courier: self.courier(recovered.claim.clone()),
            target,
            mappings,
            rows: Vec::new(),
            first_uncommitted: None,
            rejects: std::mem::take(&mut recovered.rejects),
            job: JobView::default(),
            records: PhantomData,
        })
    }

    /// A job with checkpoints keeps its marker, which tells a restore of an older one what has been written since.
    fn job_finished(&self) -> Result<(), BoxError> {
        let unsaved = lock(&self.recovered).take().filter(|recovered| recovered.is_unsaved);
        unsaved.map_or(Ok(()), |recovered| recovered.claim.marker.delete(&mut self.server.connect()?))
    }
}

impl fmt::Debug for PostgresSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { server, table, keys, .. } = self;
        f.debug_struct("PostgresSink").field("server", server).field("table", table).field("upsert_on", keys).finish()
    }
}
