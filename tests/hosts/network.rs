//! Three hosts on one switch. Each has its own network namespace, folder and `/etc/hosts`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use tempfile::TempDir;

use crate::child::{Child, command, output, under};
use crate::jobs::{COMMITTED, HURRY, PARTS, expected};

pub const ALL: [usize; 3] = [0, 1, 2];
pub const HOSTS: &str = "host-0:7000,host-1:7000,host-2:7000";

/// It lasts until `.ci/hosts` ends.
pub struct Network {
    number: u8,
    folders: [TempDir; 3],
}

fn ip(arguments: &str) {
    let ran = Command::new("ip").args(arguments.split_whitespace()).output().unwrap();
    assert!(ran.status.success(), "ip {arguments}: {}", String::from_utf8_lossy(&ran.stderr));
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

impl Network {
    pub fn new() -> Self {
        static MADE: AtomicU8 = AtomicU8::new(1);
        let number = MADE.fetch_add(1, Relaxed);
        let network = Self { number, folders: ALL.map(|_| tempfile::tempdir().unwrap()) };
        ip(&format!("link add switch{number} up type bridge"));
        ip(&format!("address add 10.77.{number}.254/24 dev switch{number}"));
        for host in ALL {
            let name = network.name_of(host);
            ip(&format!("netns add {name}"));
            ip(&format!("link add {name} up master switch{number} type veth peer name eth0 netns {name}"));
            ip(&format!("-n {name} address add {}/24 dev eth0", network.address_of(host)));
            ip(&format!("-n {name} link set eth0 up"));
            ip(&format!("-n {name} link set lo up"));
            ip(&format!("-n {name} route add {} via 10.77.{number}.254", setting("MINIO_ADDRESS")));
            fs::write(network.file(host, "nsswitch.conf"), "hosts: files\n").unwrap();
            network.set_own_address(host, Some(&network.address_of(host)));
        }
        network
    }

    /// Of its namespace, and of its port on the switch.
    fn name_of(&self, host: usize) -> String {
        format!("net{}-{host}", self.number)
    }

    pub fn address_of(&self, host: usize) -> String {
        format!("10.77.{}.{}", self.number, host + 1)
    }

    fn file(&self, host: usize, name: &str) -> PathBuf {
        self.folders[host].path().join(name)
    }

    /// What the host's own name resolves to, on that host.
    pub fn set_own_address(&self, host: usize, own: Option<&str>) {
        let line = |other| {
            let address = if other == host { own?.to_owned() } else { self.address_of(other) };
            Some(format!("{address} host-{other}\n"))
        };
        fs::write(self.file(host, "hosts"), String::from_iter(ALL.into_iter().filter_map(line))).unwrap();
    }

    /// Packets vanish, and nobody is told.
    pub fn unplug(&self, host: usize) {
        ip(&format!("link set {} nomaster", self.name_of(host)));
    }

    pub fn plug_in(&self, host: usize) {
        ip(&format!("link set {} master switch{}", self.name_of(host), self.number));
    }

    pub fn checkpoints(&self) -> String {
        format!("s3://{}/network-{}", setting("S3_TEST_BUCKET"), self.number)
    }

    pub fn start(&self, job: &str, host: usize, more: &str) -> Child {
        let flags = format!("--hosts {HOSTS} --process {host} --parallelism 3 --checkpoint-dir {}", self.checkpoints());
        self.run(job, host, &format!("{flags} {more}"))
    }

    pub fn run(&self, job: &str, host: usize, flags: &str) -> Child {
        // `ip netns exec` gives the process mounts of its own.
        let mounts = r#"mount --bind hosts /etc/hosts && mount --bind nsswitch.conf /etc/nsswitch.conf && exec "$@""#;
        let on_host = ["ip", "netns", "exec", &self.name_of(host), "sh", "-c", mounts, "-"];
        let mut command = under(&on_host, &command(job, self.folders[host].path(), flags));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.envs([
            ("STREAM_DSL_SECRET", "a secret of thirty-two characters"),
            ("AWS_ENDPOINT_URL", &format!("http://{}", setting("S3_TEST_SERVER"))),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", &setting("S3_TEST_KEY")),
            ("AWS_SECRET_ACCESS_KEY", &setting("S3_TEST_SECRET")),
            (PARTS, &format!("{}-parts", self.checkpoints())),
            ("NO_PROXY", &setting("MINIO_ADDRESS")),
        ]);
        Child::spawn(&mut command, host)
    }

    pub fn wait_until_it_says(&self, host: usize, child: &mut Child, text: &str) {
        child.wait_unless(|| fs::read_to_string(self.file(host, &format!("log-{host}"))).unwrap().contains(text));
        assert!(child.log().contains(text), "host {host} has ended without `{text}`: {}", child.log());
    }

    /// Waits until a new checkpoint has records.
    pub fn wait_for_progress(&self, children: &mut [Child; 3]) {
        let committed = self.file(0, COMMITTED);
        let _ = fs::remove_file(&committed);
        assert_eq!(children[0].wait_unless(|| committed.exists()), None, "{}", children[0].log());
    }

    /// Lets the job run to its end, and checks its file and its parts. Returns what the first process has said.
    pub fn finish(&self, mut children: [Child; 3]) -> String {
        ALL.into_iter().for_each(|host| fs::write(self.file(host, HURRY), "").unwrap());
        children.iter_mut().for_each(|child| assert!(child.wait().success(), "{}", child.log()));
        let log = children[0].log();
        self.run_to_end("fetch parts", 0, "");
        assert_eq!(output(self.folders[0].path()).map(|lines| lines == expected()), [true; 2], "{log}");
        log
    }

    pub fn run_to_end(&self, job: &str, host: usize, flags: &str) {
        let mut child = self.run(job, host, flags);
        assert!(child.wait().success(), "{}", child.log());
    }
}
