//! https, against Python's server with a certificate that only the test's own authority vouches for.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, Command, Stdio};

use crate::child::Child;
use crate::jobs::job_command;
use crate::receiver::{SECRET_PATH, assert_no_secret};
use crate::support::assert_has;
use crate::tools::installed;

crate::tests! { only_a_receiver_that_is_trusted_gets_a_record }

const SERVER: &str = "
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        with open('posted', 'ab') as posted:
            posted.write(self.rfile.read(int(self.headers['Content-Length'])))
        self.send_response(204)
        self.end_headers()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.pem', 'server.key')
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
";

struct Server(process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn make_certificate(openssl: &Path, folder: &Path, name: &str, more: &str) {
    let usual = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let arguments = format!("{usual} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
    let made = Command::new(openssl).args(arguments.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
}

fn only_a_receiver_that_is_trusted_gets_a_record() {
    // Elsewhere the system's own store decides, whatever `SSL_CERT_FILE` says.
    let (true, Some(openssl), Some(python)) = (cfg!(target_os = "linux"), installed("openssl"), installed("python3"))
    else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    make_certificate(&openssl, folder, "ours", "");
    make_certificate(&openssl, folder, "other", "");
    let leaf = "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    make_certificate(&openssl, folder, "server", leaf);
    let mut command = Command::new(python);
    command.args(["-c", SERVER]).current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Server(command.spawn().unwrap());
    let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    for (host, authority, is_trusted) in
        [("127.0.0.1", "other.pem", false), ("localhost", "ours.pem", false), ("127.0.0.1", "ours.pem", true)]
    {
        let mut job = job_command("one", &format!("https://{host}:{port}{SECRET_PATH}"), folder, "");
        let mut child = Child::spawn(job.env("SSL_CERT_FILE", authority).env_remove("SSL_CERT_DIR"), 0);
        assert_eq!(child.wait().success(), is_trusted, "{}", child.log());
        assert_has(&child.log(), if is_trusted { &[] } else { &["not trusted", "certificate"] });
        assert_no_secret(&child.log());
    }
    assert_eq!(std::fs::read_to_string(folder.join("posted")).unwrap(), "1");
}
