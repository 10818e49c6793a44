//! The server that `.ci/s3` starts, and jobs that reach it through a proxy.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::child::{self, Child};
use crate::proxy::{Action, Message, Proxy};

pub const SERVER: &str = "S3_TEST_SERVER";

pub type Tests = &'static [(&'static str, fn())];

/// Lists functions with their names.
macro_rules! tests {
    ($($(#[$only:meta])? $name:ident),* $(,)?) => {
        pub const TESTS: crate::server::Tests = &[$($(#[$only])? (stringify!($name), $name)),*];
    };
}
pub(crate) use tests;

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

/// A place in the bucket that nothing has used.
pub fn new_prefix() -> String {
    format!("s3://{}/{:x}", setting("S3_TEST_BUCKET"), fastrand::u64(..))
}

pub fn proxy(decide: impl Fn(&Message) -> Action + Send + Sync + 'static) -> Proxy {
    Proxy::start(setting(SERVER), decide)
}

/// A job that runs in `folder`, and can reach nothing but `proxy` and a stand-in for EC2's metadata service.
pub fn command(job: &str, folder: &Path, flags: &str, proxy: &Proxy) -> Command {
    static NO_ROLE: LazyLock<Proxy> = LazyLock::new(|| self::proxy(|_| Action::Answer(404, String::new())));
    let mut command = child::command(job, folder, flags);
    command.env_clear().env(crate::jobs::JOB, job).envs([
        ("AWS_ENDPOINT_URL", &*proxy.url),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", &setting("S3_TEST_KEY")),
        ("AWS_SECRET_ACCESS_KEY", &setting("S3_TEST_SECRET")),
        ("AWS_METADATA_ENDPOINT", &NO_ROLE.url),
    ]);
    command
}

/// What a job says that runs to its end.
pub fn succeeds(command: &mut Command) -> String {
    let mut child = Child::spawn(command, 0);
    assert!(child.wait().success(), "{}", child.log());
    child.log()
}

pub fn wait_until_it_says(child: &mut Child, log: &Path, text: &str) {
    let has_said = || std::fs::read_to_string(log).unwrap().contains(text);
    assert!(child.wait_unless(has_said).is_none(), "it ended before it said `{text}`: {}", child.log());
}
